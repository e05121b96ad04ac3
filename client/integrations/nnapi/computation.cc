// The four ways to run an execution, and the events that two of them give.
#include <fcntl.h>

#include <atomic>
#include <utility>

#include "client/integrations/nnapi/boundary.h"
#include "client/integrations/nnapi/execution_state.h"
#include "client/integrations/nnapi/objects.h"
#include "hal/base/thread.h"

struct ANeuralNetworksEvent {
  // A run uses the caller's buffers until its event signals.
  enum class Source : uint8_t { kDescriptor, kStartedRun, kFencedRun };

  std::shared_ptr<const nnhal::SyncFence> fence;
  Source source = Source::kDescriptor;
};

// Every compilation runs through bursts by itself, so this only keeps the C API's rules.
struct ANeuralNetworksBurst {
  std::shared_ptr<const nnhal::PreparedModel> model;
  std::atomic<bool> in_use = false;
};

namespace nnhal::nnapi {
namespace {

using EventSource = ANeuralNetworksEvent::Source;

absl::Status Compute(ANeuralNetworksExecution& execution) {
  const std::shared_ptr<ExecutionState> state = execution.state;
  NNHAL_RETURN_IF_ERROR(state->Begin());
  return state->Run();
}

}  // namespace

extern "C" {

int ANeuralNetworksExecution_compute(ANeuralNetworksExecution* execution) {
  return Guard({execution}, [&] { return Compute(*execution); });
}

int ANeuralNetworksBurst_create(ANeuralNetworksCompilation* compilation,
                                ANeuralNetworksBurst** burst) {
  return Guard({compilation, Cleared(burst)}, [&]() -> absl::Status {
    NNHAL_RETURN_IF_ERROR(compilation->CheckUsable());
    *burst = new ANeuralNetworksBurst{compilation->compiled->prepared()};
    return absl::OkStatus();
  });
}

void ANeuralNetworksBurst_free(ANeuralNetworksBurst* burst) { delete burst; }

int ANeuralNetworksExecution_burstCompute(ANeuralNetworksExecution* execution,
                                          ANeuralNetworksBurst* burst) {
  return Guard({execution, burst}, [&]() -> absl::Status {
    if (burst->model != execution->state->model().prepared()) {
      return InvalidArgument("the burst and the execution are of different compilations");
    }
    if (burst->in_use.exchange(true)) return BadState("the burst is running another execution");
    absl::Status status = Compute(*execution);
    burst->in_use = false;
    return status;
  });
}

int ANeuralNetworksExecution_startCompute(ANeuralNetworksExecution* execution,
                                          ANeuralNetworksEvent** event) {
  return Guard({execution, Cleared(event)}, [&]() -> absl::Status {
    const auto done = std::make_shared<Fence>();
    NNHAL_RETURN_IF_ERROR(execution->state->Begin());
    absl::StatusOr<std::jthread> thread = StartThread([done, state = execution->state]() mutable {
      absl::Status outcome = std::exchange(state, nullptr)->Run();
      done->Signal(std::move(outcome));
    });
    if (!thread.ok()) {
      execution->state->Abandon();
      return thread.status();
    }
    thread->detach();
    *event = new ANeuralNetworksEvent{done, EventSource::kStartedRun};
    return absl::OkStatus();
  });
}

int ANeuralNetworksExecution_startComputeWithDependencies(
    ANeuralNetworksExecution* execution, const ANeuralNetworksEvent* const* dependencies,
    uint32_t dependency_count, uint64_t duration, ANeuralNetworksEvent** event) {
  const void* all = dependency_count == 0 ? "" : RequireAll(dependencies, dependency_count);
  ANeuralNetworksEvent* started = nullptr;  // `event` may point at one of the dependencies.
  const int result = Guard({execution, all, static_cast<void*>(event)}, [&]() -> absl::Status {
    FenceOptions fences = {.held = execution->state};
    if (duration != 0) {
      NNHAL_RETURN_IF_ERROR(CheckForOneDevice(execution->state->is_for_one_device()));
      fences.duration = ToDuration(duration);
    }
    for (const ANeuralNetworksEvent* dependency : std::span(dependencies, dependency_count)) {
      fences.wait_for.push_back(dependency->fence);
    }
    NNHAL_RETURN_IF_ERROR(execution->state->Begin());
    NNHAL_ASSIGN_OR_RETURN(auto run, execution->state->Start(std::move(fences)));
    started = new ANeuralNetworksEvent{std::move(run), EventSource::kFencedRun};
    return absl::OkStatus();
  });
  if (event != nullptr) *event = started;
  return result;
}

int ANeuralNetworksEvent_createFromSyncFenceFd(int fd, ANeuralNetworksEvent** event) {
  return Guard({Cleared(event)}, [&]() -> absl::Status {
    NNHAL_ASSIGN_OR_RETURN(auto fence, ImportFence(UniqueFd(fcntl(fd, F_DUPFD_CLOEXEC, 0))));
    *event = new ANeuralNetworksEvent{std::move(fence)};
    return absl::OkStatus();
  });
}

int ANeuralNetworksEvent_getSyncFenceFd(const ANeuralNetworksEvent* event, int* fd) {
  return Guard({event, Cleared(fd, -1)}, [&]() -> absl::Status {
    NNHAL_ASSIGN_OR_RETURN(UniqueFd exported, event->fence->Export());
    *fd = exported.Release();
    return absl::OkStatus();
  });
}

int ANeuralNetworksEvent_wait(ANeuralNetworksEvent* event) {
  return Guard({event}, [&] {
    const absl::Status outcome = event->fence->Wait();
    // A fenced run's request was checked when it started.
    return event->source == EventSource::kFencedRun ? OutcomeOfRun(outcome) : outcome;
  });
}

void ANeuralNetworksEvent_free(ANeuralNetworksEvent* event) {
  if (event != nullptr && event->source != EventSource::kDescriptor) {
    event->fence->Wait().IgnoreError();
  }
  delete event;
}

}  // extern "C"
}  // namespace nnhal::nnapi
