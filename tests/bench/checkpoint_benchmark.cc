// Runs each worst model in this process, and prints the longest stretch between two polls. That is
// in the thread's own CPU time, so it holds on a busy machine too.
#include <CLI/CLI.hpp>
#include <cstdio>
#include <ctime>
#include <iostream>
#include <regex>

#include "driver/driver.h"
#include "hal/base/checkpoint.h"
#include "tests/worst_models/worst_models.h"
#include "vendor/cpu/cpu_backend.h"
#include "vendor/reference/reference_backend.h"

namespace nnhal::worst {
namespace {

struct Flags {
  std::string device = "reference";
  std::string filter;
  int32_t side = 8192;
  double run_ms = 100;
};

double ThreadMilliseconds() {
  timespec time = {};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return static_cast<double>(time.tv_sec) * 1e3 + static_cast<double>(time.tv_nsec) / 1e6;
}

struct Stretches {
  double longest = 0;  // The one that ends the work counts too.
  double total = 0;
};

// Abandons `work` once it has taken `limit` milliseconds.
absl::StatusOr<Stretches> Watch(double limit, absl::FunctionRef<absl::Status()> work) {
  Stretches stretches;
  double last = ThreadMilliseconds();
  const auto count = [&] {
    const double stretch = ThreadMilliseconds() - last;
    last += stretch;
    stretches = {std::max(stretches.longest, stretch), stretches.total + stretch};
  };
  Deadline next;  // Reading a thread's clock is a system call, so most polls are let through.
  const auto poll = [&] {
    if (HasPassed(next)) {
      count();
      next = DeadlineAfter(std::chrono::microseconds(20));
    }
    return stretches.total < limit ? absl::OkStatus() : absl::CancelledError("that is enough");
  };
  absl::Status status = Supervise(poll, work);
  count();
  if (!status.ok() && !absl::IsCancelled(status)) return status;
  return stretches;
}

// Pages that nobody has written are all one page, which is always in the cache.
std::shared_ptr<Memory> FilledPool(int64_t size) {
  std::shared_ptr<Memory> pool = Memory::CreatePrivate(size).value();
  FillBytes(pool->data(), std::byte{0}, size);
  return pool;
}

absl::Status Measure(const Flags& flags, const Device& device, const WorstModel& worst) {
  static const auto zeros = FilledPool(InputPoolBytes(flags.side));
  static const auto results = FilledPool(OutputPoolBytes(flags.side));
  NNHAL_ASSIGN_OR_RETURN(const ValidatedModel model, worst.build(flags.side));
  std::shared_ptr<PreparedModel> prepared;
  const auto prepare = [&]() -> absl::Status {
    NNHAL_ASSIGN_OR_RETURN(prepared, device.Prepare(model, {}));
    return absl::OkStatus();
  };
  NNHAL_ASSIGN_OR_RETURN(const Stretches load, Watch(INFINITY, prepare));
  const ModelInterface& interface = prepared->interface();
  NNHAL_ASSIGN_OR_RETURN(const ValidatedRequest request,
                         ValidateRequest(RequestFor(interface, zeros, results), interface));
  NNHAL_ASSIGN_OR_RETURN(const Stretches run, Watch(flags.run_ms, [&] {
                           return prepared->Execute(request, {}).status();
                         }));
  std::printf("| %-42s | %8.2f | %8.2f | %8.0f |\n", worst.name.c_str(), load.longest, run.longest,
              run.total);
  std::fflush(stdout);
  return absl::OkStatus();
}

int Main(const Flags& flags) {
  const auto device = driver::CreateDevice(
      flags.device == "cpu" ? cpu::CreateBackend({.threads = 1}) : reference::CreateBackend(),
      reference::CreateBackend());
  const std::regex filter(flags.filter);
  std::puts("| Model | Longest stretch of the load, ms | Of the run | Run |\n|---|---:|---:|---:|");
  int failures = 0;
  for (const WorstModel& worst : WorstModels()) {
    if (!std::regex_search(worst.name, filter)) continue;
    if (const absl::Status status = Measure(flags, *device, worst); !status.ok()) {
      std::cerr << worst.name << ": " << status.message() << '\n';
      ++failures;
    }
  }
  return failures == 0 ? 0 : 1;
}

}  // namespace
}  // namespace nnhal::worst

int main(int argc, char** argv) {
  nnhal::worst::Flags flags;
  CLI::App app("Finds the code that runs longest without a checkpoint.", "checkpoint_benchmark");
  app.option_defaults()->always_capture_default();
  app.add_option("--device", flags.device)->check(CLI::IsMember({"reference", "cpu"}));
  app.add_option("--filter", flags.filter, "A regular expression for the models' names");
  app.add_option("--side", flags.side, "The square root of the size of the largest tensors");
  app.add_option("--run-ms", flags.run_ms, "When to abandon each run");
  CLI11_PARSE(app, argc, argv);
  return nnhal::worst::Main(flags);
}
