#include "service/tenancy/budget.h"

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>

#include "hal/base/control_group.h"
#include "hal/base/spin.h"
#include "hal/limits.h"
#include "service/tenancy/heap.h"

namespace nnhal::service {
namespace {

constexpr int64_t kMebibyte = 1 << 20;

// The part of its stacks that a thread touches, its page tables, and gRPC's state for one call.
constexpr int64_t kBytesPerThread = 96 << 10;

// By default a share of memory is no larger, which leaves most of a large machine to large models.
constexpr int64_t kLargestDefaultShare = 512 * kMebibyte;

int64_t Bounded(rlim_t limit) { return static_cast<int64_t>(std::min<rlim_t>(limit, INT64_MAX)); }

rlimit LimitOn(decltype(RLIMIT_AS) resource) {
  rlimit limit = {RLIM_INFINITY, RLIM_INFINITY};
  getrlimit(resource, &limit);
  return limit;
}

int64_t KernelSetting(const char* path) {
  int64_t value = 0;
  return std::ifstream(path) >> value ? value : INT32_MAX;
}

// What is left for accounts when the daemon has kept `own`, or half if that is less.
int64_t Beyond(int64_t own, int64_t all) { return all - std::min(own, all / 2); }

}  // namespace

Capacity Capacity::OfThisProcess() {
  const ControlGroupLimits group = ReadControlGroupLimits();
  const int64_t resident = std::min<int64_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE),
                                             group.memory_bytes.value_or(INT64_MAX));
  const int64_t reserved =
      Bounded(std::min(LimitOn(RLIMIT_AS).rlim_cur, LimitOn(RLIMIT_DATA).rlim_cur));
  return {.memory_bytes = std::min(resident, reserved),
          .descriptors = std::min(Bounded(LimitOn(RLIMIT_NOFILE).rlim_max), int64_t{1} << 30),
          .threads = std::min({Bounded(LimitOn(RLIMIT_NPROC).rlim_cur),
                               group.threads.value_or(INT64_MAX), int64_t{kMaxConcurrentCalls}}),
          .mappings = KernelSetting("/proc/sys/vm/max_map_count"),
          .watches = KernelSetting("/proc/sys/fs/inotify/max_user_watches"),
          .stack_bytes = reserved < resident ? kMebibyte : 0};
}

Budget::Budget(const BudgetSettings& settings, const Capacity& capacity)
    : bytes_per_thread(kBytesPerThread + capacity.stack_bytes),
      has_one_client(settings.has_one_client) {
  const int percent = settings.reserve_percent.value_or(has_one_client ? 0 : 50);
  const auto reserve_of = [&](int64_t limit) { return limit * percent / 100; };
  const auto counted = [&](const char* name, int64_t limit) {
    return Quota::Budget(name, limit, {.reserve = reserve_of(limit)});
  };
  descriptors = counted("the daemon's budget of descriptors", Beyond(128, capacity.descriptors));
  threads = counted("the daemon's budget of threads",
                    Beyond(32 + 4 * int64_t{AvailableCpus()}, capacity.threads));
  // The rest are for libraries, the heap, weights and arenas.
  mappings = counted("the daemon's budget of mappings", capacity.mappings / 2);
  // The limit on these is for all processes of the daemon's user.
  watches = counted("the daemon's budget of inotify watches", capacity.watches / 2);

  const int64_t all = std::min(capacity.memory_bytes, settings.memory_bytes.value_or(INT64_MAX));
  const int64_t for_overhead =
      capacity.stack_bytes > 0 ? all / 4 : std::min(all / 8, 2048 * kMebibyte);
  overhead = Quota::Budget("the daemon's budget for connections, calls and handles", for_overhead,
                           {.reserve = reserve_of(for_overhead), .counts_bytes = true});

  // Its own are its code, what its devices hold, page tables, and a margin for what is estimated.
  const int64_t limit =
      Beyond(32 * kMebibyte + settings.device_bytes + all / 32, all - for_overhead);
  const int64_t reserve =
      settings.reserve_percent
          ? reserve_of(limit)
          : std::min(reserve_of(limit), BudgetOptions::kSharesInReserve * kLargestDefaultShare);
  memory = Quota::Budget("the daemon's memory budget", limit,
                         {.reserve = reserve, .counts_bytes = true, .trim = TrimHeap});

  most_memory = limit - reserve;
  default_memory = has_one_client ? limit : all / 2;
  default_descriptors = std::min<int64_t>(capacity.descriptors / 2, 16'384);
}

}  // namespace nnhal::service
