// The order, errors and deadlines of fenced runs.
#include <algorithm>
#include <list>
#include <thread>

#include "proto/features.h"
#include "tests/vts/protocol/protocol_tests.h"

namespace nnhal::vts {
namespace {

using std::chrono::milliseconds;

// A model, and a fence of the test's own for its runs to wait on.
class Gated {
 public:
  absl::Status Open(const ServedDevice& device, const ValidatedModel& source = Doubler()) {
    NNHAL_RETURN_IF_ERROR(device.Needs(features::kFences));
    connection = device.connection;
    NNHAL_ASSIGN_OR_RETURN(model_, ServedModel::Prepare(device, *source));
    NNHAL_ASSIGN_OR_RETURN(const UniqueFd descriptor, signaller->Export());
    NNHAL_ASSIGN_OR_RETURN(gate, Keep(connection->HandOverFence(descriptor.get())));
    return absl::OkStatus();
  }

  absl::StatusOr<Handle> Launch(const Request& request, const std::vector<Handle>& wait_for,
                                const ExecuteOptions& options = {},
                                std::optional<std::chrono::nanoseconds> duration = {}) {
    return Keep(connection->ExecuteFenced(model_->handle(), request, options, wait_for, duration));
  }

  // As seen through the fence's descriptor, which must agree with the run's own account.
  absl::Status Wait(Handle fence) const {
    NNHAL_ASSIGN_OR_RETURN(UniqueFd descriptor, connection->ExportFence(fence));
    NNHAL_ASSIGN_OR_RETURN(const auto imported, ImportFence(std::move(descriptor)));
    const bool signalled = imported->Wait().ok();
    absl::Status outcome = connection->GetExecutionInfo(fence).status();
    if (signalled == outcome.ok()) return outcome;
    return absl::DataLossError(Text("the fence contradicts the outcome ", outcome));
  }

  std::shared_ptr<Connection> connection;
  std::unique_ptr<Fence> signaller = std::make_unique<Fence>();
  Handle gate = 0;
  const std::shared_ptr<Memory> input = PoolOf({1, 2});
  const std::shared_ptr<Memory> output = PoolOf({0, 0});
  const Request request = RequestOn({input}, {output});

 private:
  absl::StatusOr<Handle> Keep(absl::StatusOr<Handle> handle) {
    if (handle.ok()) handles_.emplace_back(connection, *handle);
    return handle;
  }

  std::shared_ptr<ServedModel> model_;
  std::list<OwnedHandle> handles_;
};

absl::Status NothingStartsEarly(const ServedDevice& device) {
  Gated gated;
  NNHAL_RETURN_IF_ERROR(gated.Open(device));
  NNHAL_ASSIGN_OR_RETURN(const Handle run,
                         gated.Launch(gated.request, {gated.gate}, {.measure_timing = true}));
  constexpr milliseconds kDelay{20};
  std::this_thread::sleep_for(kDelay);
  NNHAL_ASSIGN_OR_RETURN(const auto early, gated.connection->WaitFence(run, /*block=*/false));
  if (early) return GeneralFailure("the run ended before its wait fence signalled");
  NNHAL_RETURN_IF_ERROR(
      ExpectFailure(gated.connection->GetExecutionInfo(run).status(), "early info"));
  NNHAL_RETURN_IF_ERROR(ExpectValues(*gated.output, {0, 0}));

  std::copy_n(PoolOf({5, 6})->data(), gated.input->size(), gated.input->data());
  gated.signaller->Signal(absl::OkStatus());
  NNHAL_RETURN_IF_ERROR(gated.Wait(run));
  NNHAL_ASSIGN_OR_RETURN(const auto timing, gated.connection->GetExecutionInfo(run));
  if (timing && timing->launched.in_driver - timing->fenced.in_driver < kDelay) {
    return GeneralFailure("the two timings do not differ by the wait");
  }
  return ExpectValues(*gated.output, {10, 12});
}

// Launches runs that double back and forth between two pools, each waiting for the one before.
absl::StatusOr<Handle> LaunchChain(Gated& gated, int length) {
  Handle last = gated.gate;
  for (int i = 0; i < length; ++i) {
    const Request back = RequestOn({gated.output}, {gated.input});
    NNHAL_ASSIGN_OR_RETURN(last, gated.Launch(i % 2 == 0 ? gated.request : back, {last}));
  }
  return last;
}

absl::Status ChainRunsByItself(const ServedDevice& device) {
  Gated gated;
  NNHAL_RETURN_IF_ERROR(gated.Open(device));
  NNHAL_ASSIGN_OR_RETURN(const Handle last, LaunchChain(gated, 9));
  NNHAL_ASSIGN_OR_RETURN(UniqueFd descriptor, gated.connection->ExportFence(last));
  NNHAL_ASSIGN_OR_RETURN(const auto end, ImportFence(std::move(descriptor)));
  gated.signaller->Signal(absl::OkStatus());
  NNHAL_RETURN_IF_ERROR(end->Wait());
  return ExpectValues(*gated.output, {512, 1024});
}

ProtocolTest ErrorPassesDownAChain(const char* name, void (*spoil)(Gated&)) {
  return {name, [spoil](const ServedDevice& device) -> absl::Status {
            Gated gated;
            NNHAL_RETURN_IF_ERROR(gated.Open(device));
            NNHAL_ASSIGN_OR_RETURN(const Handle last, LaunchChain(gated, 3));
            spoil(gated);
            const absl::Status outcome = gated.Wait(last);
            if (outcome.ok() || absl::IsDataLoss(outcome)) {
              return GeneralFailure("the last run must be in error, got ", outcome);
            }
            return ExpectValues(*gated.output, {0, 0});
          }};
}

absl::Status BadWaitFencesAreRefused(const ServedDevice& device) {
  Gated gated;
  NNHAL_RETURN_IF_ERROR(gated.Open(device));
  gated.signaller->Signal(GeneralFailure("spoilt"));
  for (const Handle fence : {gated.gate, Handle{0}, Handle{1} << 60}) {
    NNHAL_RETURN_IF_ERROR(
        ExpectRefusal(gated.Launch(gated.request, {fence}).status(), "the launch"));
  }
  for (const int fd : {-1, gated.input->fd()}) {
    NNHAL_RETURN_IF_ERROR(ExpectRefusal(gated.connection->HandOverFence(fd).status(), "no fence"));
  }
  return absl::OkStatus();
}

absl::Status NegativeDurationIsRefused(const ServedDevice& device) {
  Gated gated;
  NNHAL_RETURN_IF_ERROR(gated.Open(device));
  return ExpectRefusal(gated.Launch(gated.request, {}, {}, std::chrono::nanoseconds(-2)).status(),
                       "the launch");
}

absl::Status DurationStartsAfterTheWait(const ServedDevice& device) {
  Gated gated;
  NNHAL_RETURN_IF_ERROR(gated.Open(device));
  constexpr milliseconds kDuration{500};
  NNHAL_ASSIGN_OR_RETURN(const Handle run,
                         gated.Launch(gated.request, {gated.gate}, {}, kDuration));
  std::this_thread::sleep_for(kDuration + milliseconds(10));
  gated.signaller->Signal(absl::OkStatus());
  return gated.Wait(run);
}

// The loop's own timeout is far off, so only the duration or the deadline can end it soon.
ProtocolTest EarlierLimitApplies(const char* name, milliseconds duration, milliseconds deadline) {
  return {name, [=](const ServedDevice& device) -> absl::Status {
            Gated gated;
            NNHAL_RETURN_IF_ERROR(gated.Open(device, EndlessLoop()));
            const Deadline loop_timeout = DeadlineAfter(kMaxLoopTimeout);
            NNHAL_ASSIGN_OR_RETURN(
                const Handle run,
                gated.Launch(RequestOn({PoolOf({1})}, {PoolOf({0})}), {},
                             {.deadline = DeadlineAfter(deadline), .loop_timeout = kMaxLoopTimeout},
                             duration));
            NNHAL_RETURN_IF_ERROR(ExpectMissedDeadline(gated.Wait(run), "the run"));
            return HasPassed(loop_timeout) ? Unsupported("the device does not abort for time")
                                           : absl::OkStatus();
          }};
}

}  // namespace

ProtocolTests FenceTests() {
  constexpr milliseconds kSoon{5};
  constexpr milliseconds kLate{60'000};
  return {{"nothing_starts_before_the_wait_fences_signal", NothingStartsEarly},
          {"a_chain_runs_with_no_call_from_the_client", ChainRunsByItself},
          ErrorPassesDownAChain("an_error_passes_down_a_chain",
                                [](Gated& gated) { gated.signaller->Signal(GeneralFailure("")); }),
          ErrorPassesDownAChain("a_signaller_that_dies_is_an_error",
                                [](Gated& gated) { gated.signaller = nullptr; }),
          {"R16/bad_wait_fences", BadWaitFencesAreRefused},
          {"C3/negative_duration", NegativeDurationIsRefused},
          {"the_duration_starts_after_the_wait", DurationStartsAfterTheWait},
          EarlierLimitApplies("the_duration_aborts_a_run", kSoon, kLate),
          EarlierLimitApplies("an_earlier_deadline_aborts_a_run", kLate, kSoon)};
}

}  // namespace nnhal::vts
