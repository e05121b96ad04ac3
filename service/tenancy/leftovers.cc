#include "service/tenancy/leftovers.h"

#include <linux/magic.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <set>
#include <span>
#include <string>

#include "hal/base/status.h"
#include "hal/model/shape.h"
#include "service/tenancy/accounts.h"

namespace nnhal::service {
namespace {

// A file that is sealed against writing can get no new holes.
bool StaysWhole(const Memory& pool) {
  if (!pool.is_sealed()) return false;
  const off_t position = lseek(pool.fd(), 0, SEEK_CUR);  // The client's too.
  const off_t hole = lseek(pool.fd(), pool.file_offset(), SEEK_HOLE);
  lseek(pool.fd(), position, SEEK_SET);
  return hole >= pool.file_offset() + pool.size();
}

// For when events have been lost.
std::set<int> WatchesOf(int inotify) {
  std::set<int> watches;
  std::ifstream info(Text("/proc/self/fdinfo/", inotify));
  for (std::string word; info >> word;) {
    if (word.starts_with("wd:")) watches.insert(std::stoi(word.substr(3), nullptr, 16));
  }
  return watches;
}

bool IsInMemory(int file) {
  struct statfs system = {};
  return fstatfs(file, &system) != 0 || system.f_type == TMPFS_MAGIC ||
         system.f_type == RAMFS_MAGIC;
}

}  // namespace

Leftovers::Leftovers() : events_(inotify_init1(IN_CLOEXEC | IN_NONBLOCK)) {}

absl::StatusOr<std::shared_ptr<Memory>> Leftovers::Follow(std::shared_ptr<Memory> pool,
                                                          Charge bytes,
                                                          std::shared_ptr<const Account> account) {
  if (pool->is_dma_buf() || StaysWhole(*pool)) return Bundle(std::move(pool), std::move(bytes));
  NNHAL_ASSIGN_OR_RETURN(const std::optional<Key> key, Watch(pool->fd(), *account));
  if (!key) return Bundle(std::move(pool), std::move(bytes));
  Memory* const memory = pool.get();
  return std::shared_ptr<Memory>(
      memory, [self = shared_from_this(), pool = std::move(pool), bytes = std::move(bytes), key,
               account = std::move(account)](Memory*) mutable {
        self->Settle(*pool, std::move(bytes), *key, *account);
        pool = nullptr;
      });
}

absl::Status Leftovers::ChargeWrite(int file, int64_t bytes, const Account& account) {
  if (!IsInMemory(file)) return absl::OkStatus();
  NNHAL_ASSIGN_OR_RETURN(const std::optional<Key> key, Watch(file, account));
  if (!key) return absl::OkStatus();
  NNHAL_ASSIGN_OR_RETURN(Charge pages, account.leftovers.Take(Unpaid(*key, 0, bytes, INT64_MAX)));
  Add(*key, std::move(pages));
  return absl::OkStatus();
}

void Leftovers::Collect() {
  std::array<inotify_event, 256> events;  // That of a file has no name after it.
  const std::scoped_lock lock(mutex_);
  for (ssize_t got = 0; (got = read(events_.get(), events.data(), sizeof(events))) > 0;) {
    for (const inotify_event& event : std::span(events).first(got / sizeof(inotify_event))) {
      if ((event.mask & IN_Q_OVERFLOW) != 0) {
        const std::set<int> live = WatchesOf(events_.get());
        std::erase_if(debts_, [&](const auto& debt) { return !live.contains(debt.first.first); });
      }
      debts_.erase(debts_.lower_bound({event.wd, 0}), debts_.upper_bound({event.wd, UINT64_MAX}));
    }
  }
}

// A file has one watch, however often it is added. The kernel ends it with the file.
absl::StatusOr<std::optional<Leftovers::Key>> Leftovers::Watch(int file, const Account& account) {
  NNHAL_ASSIGN_OR_RETURN(Charge charge, account.watches.Take());
  const int watch =
      inotify_add_watch(events_.get(), Text("/proc/self/fd/", file).c_str(), IN_DELETE_SELF);
  if (watch < 0) {
    if (errno == EACCES) return InvalidArgument("the file's mode must let the daemon read it");
    if (warnings_.IsDue()) {
      Log(LogLevel::kWarning, "inotify has no watch to give, so pages that are left in a client's ",
          "file go uncharged");
    }
    return std::nullopt;
  }
  const Key key = {watch, account.id};
  const std::scoped_lock lock(mutex_);
  debts_[key].watch = std::move(charge);
  return key;
}

// The pages move out of the memory quota if they can, so that a release makes room there at once.
void Leftovers::Settle(const Memory& pool, Charge bytes, const Key& key, const Account& account) {
  constexpr int64_t kBytesPerBlock = 512;
  struct stat file = {};
  const int64_t in_file =
      fstat(pool.fd(), &file) == 0 ? kBytesPerBlock * file.st_blocks : INT64_MAX;
  const int64_t unpaid = Unpaid(key, pool.file_offset(), pool.size(), in_file);
  if (unpaid <= 0) return;
  bytes.ReduceTo(unpaid);
  // In parts, since the budget must have room for each part twice.
  const int64_t part = std::max<int64_t>(unpaid / 64, 1 << 20);
  for (int64_t left = unpaid; left > 0; left -= part) {
    absl::StatusOr<Charge> moved = account.leftovers.Take(std::min(part, left));
    if (!moved.ok()) break;
    bytes.ReduceTo(std::min(bytes.amount(), left - moved->amount()));
    Add(key, *std::move(moved));
  }
  Add(key, std::move(bytes));
}

int64_t Leftovers::Unpaid(const Key& key, int64_t offset, int64_t size, int64_t in_file) {
  const int64_t page = sysconf(_SC_PAGESIZE);
  const int64_t first = offset - offset % page;
  const int64_t end = first + RoundUp(offset % page + size, page);
  const std::scoped_lock lock(mutex_);
  Debt& debt = debts_[key];
  debt.first = std::min(debt.first, first);
  debt.end = std::max(debt.end, end);
  return std::min(end - first, std::min(in_file, debt.end - debt.first) - debt.bytes);
}

void Leftovers::Add(const Key& key, Charge pages) {
  if (pages.amount() == 0) return;
  const std::scoped_lock lock(mutex_);
  Debt& debt = debts_[key];
  debt.bytes += pages.amount();
  debt.pages.push_back(std::move(pages));
}

}  // namespace nnhal::service
