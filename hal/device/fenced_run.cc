#include "hal/device/fenced_run.h"

#include <algorithm>
#include <mutex>
#include <new>
#include <tuple>
#include <utility>
#include <vector>

#include "hal/base/patience.h"
#include "hal/base/status.h"
#include "hal/base/thread.h"

namespace nnhal {
namespace {

class ThreadedRun final : public FencedRun {
 public:
  std::optional<absl::Status> Poll() const override { return fence_.Poll(); }
  absl::Status Wait() const override { return fence_.Wait(); }
  absl::StatusOr<UniqueFd> Export() const override { return fence_.Export(); }

  absl::StatusOr<std::optional<FencedTiming>> GetInfo() const override {
    NNHAL_RETURN_IF_ERROR(fence_.Poll().value_or(GeneralFailure("the run has not ended")));
    return timing_;
  }

  void End(const absl::StatusOr<std::optional<FencedTiming>>& outcome,
           std::chrono::nanoseconds ran_for) {
    if (outcome.ok()) timing_ = *outcome;
    {
      const std::scoped_lock lock(mutex_);
      ending_.emplace(outcome.status(), ran_for);
      if (observer_) std::apply(std::exchange(observer_, nullptr), *ending_);
    }
    fence_.Signal(outcome.status());
  }

  void Observe(RunObserver observer) {
    const std::scoped_lock lock(mutex_);
    if (ending_) return std::apply(observer, *ending_);
    observer_ = std::move(observer);
  }

 private:
  Fence fence_;
  std::optional<FencedTiming> timing_;  // Written before the signal, and read after it.
  std::mutex mutex_;
  std::optional<std::pair<absl::Status, std::chrono::nanoseconds>> ending_;
  RunObserver observer_;
};

// All that the thread owns.
struct Launch {
  absl::StatusOr<std::optional<FencedTiming>> WaitAndRun() {
    if (absl::Status waited = WaitForAll(pending, options.deadline, options.cancellation);
        !waited.ok()) {
      if (work.abandon) work.abandon();
      return waited;
    }
    pending.clear();
    waiting = BootClock::now() - called;
    if (duration) options.deadline = std::min(options.deadline, DeadlineAfter(*duration));
    NNHAL_ASSIGN_OR_RETURN(const ExecutionResult result, work.run(options));
    if (!result.outputs_sufficient()) {
      return MakeStatus(ErrorStatus::kOutputInsufficientSize, "an output's buffer is too small");
    }
    if (!result.timing) return std::nullopt;
    const Timing& fenced = *result.timing;
    return FencedTiming{{waiting + fenced.on_device, waiting + fenced.in_driver}, fenced};
  }

  std::shared_ptr<const void> held;
  FencedWork work;
  ExecuteOptions options;
  std::optional<std::chrono::nanoseconds> duration;
  std::vector<UniqueFd> pending;
  BootClock::time_point called = BootClock::now();
  std::chrono::nanoseconds waiting{0};
};

}  // namespace

absl::StatusOr<std::shared_ptr<FencedRun>> StartFencedRun(FencedWork work, ExecuteOptions options,
                                                          FenceOptions fences) {
  NNHAL_RETURN_IF_ERROR(ValidateOptions(options));
  NNHAL_RETURN_IF_ERROR(ValidateOptions(fences));
  const Patience patience(options);  // A fence may be another process's, which must be asked.
  auto launch = std::make_unique<Launch>(
      Launch{std::move(fences.held), std::move(work), std::move(options), fences.duration});
  for (size_t i = 0; i < fences.wait_for.size(); ++i) {
    const SyncFence& fence = *fences.wait_for[i];
    const std::optional<absl::Status> outcome = fence.Poll();
    if (!outcome) {
      NNHAL_ASSIGN_OR_RETURN(launch->pending.emplace_back(), fence.Export());
    } else if (!outcome->ok()) {
      NNHAL_RETURN_IF_ERROR(Patience::Check());
      return InvalidArgument("wait fence ", i, " is already in error");
    }
  }
  auto run = std::make_shared<ThreadedRun>();
  NNHAL_ASSIGN_OR_RETURN(std::jthread thread,
                         StartThread([run, launch = std::move(launch)]() mutable {
                           absl::StatusOr<std::optional<FencedTiming>> outcome;
                           try {
                             outcome = launch->WaitAndRun();
                           } catch (const std::bad_alloc&) {
                             outcome = absl::ResourceExhaustedError("out of memory");
                           }
                           const auto ran_for = BootClock::now() - launch->called - launch->waiting;
                           launch = nullptr;
                           run->End(outcome, ran_for);
                         }));
  thread.detach();
  return run;
}

void WhenEnded(FencedRun& run, RunObserver observer) {
  if (auto* threaded = dynamic_cast<ThreadedRun*>(&run)) threaded->Observe(std::move(observer));
}

}  // namespace nnhal
