// The four ways to run an execution, and the events that two of them give.
#include <fcntl.h>

#include <atomic>
#include <utility>

#include "client/integrations/nnapi/boundary.h"
#include "client/integrations/nnapi/execution_state.h"
#include "client/integrations/nnapi/objects.h"
#include "hal/base/thread.h"

struct ANeuralNetworksEvent {
  std::shared_ptr<const nnhal::SyncFence> fence;
  bool is_of_a_run = false;  // Then the caller's buffers are in use until it signals.
};

// Every compilation runs through bursts by itself, so this only keeps the C API's rules.
struct ANeuralNetworksBurst {
  std::shared_ptr<const nnhal::PreparedModel> model;
  std::atomic<bool> in_use = false;
};

namespace nnhal::nnapi {
namespace {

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
  return Guard({compilation, static_cast<void*>(burst)}, [&]() -> absl::Status {
    *burst = nullptr;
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
  return Guard({execution, static_cast<void*>(event)}, [&]() -> absl::Status {
    *event = nullptr;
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
    *event = new ANeuralNetworksEvent{done, /*is_of_a_run=*/true};
    return absl::OkStatus();
  });
}

int ANeuralNetworksExecution_startComputeWithDependencies(
    ANeuralNetworksExecution* execution, const ANeuralNetworksEvent* const* dependencies,
    uint32_t dependency_count, uint64_t duration, ANeuralNetworksEvent** event) {
  const void* all = dependency_count == 0 ? "" : RequireAll(dependencies, dependency_count);
  return Guard({execution, all, static_cast<void*>(event)}, [&]() -> absl::Status {
    *event = nullptr;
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
    *event = new ANeuralNetworksEvent{std::move(run), /*is_of_a_run=*/true};
    return absl::OkStatus();
  });
}

int ANeuralNetworksEvent_createFromSyncFenceFd(int fd, ANeuralNetworksEvent** event) {
  return Guard({static_cast<void*>(event)}, [&]() -> absl::Status {
    *event = nullptr;
    NNHAL_ASSIGN_OR_RETURN(auto fence, ImportFence(UniqueFd(fcntl(fd, F_DUPFD_CLOEXEC, 0))));
    *event = new ANeuralNetworksEvent{std::move(fence)};
    return absl::OkStatus();
  });
}

int ANeuralNetworksEvent_getSyncFenceFd(const ANeuralNetworksEvent* event, int* fd) {
  return Guard({event, fd}, [&]() -> absl::Status {
    *fd = -1;
    NNHAL_ASSIGN_OR_RETURN(UniqueFd exported, event->fence->Export());
    *fd = exported.Release();
    return absl::OkStatus();
  });
}

int ANeuralNetworksEvent_wait(ANeuralNetworksEvent* event) {
  return Guard({event}, [&] { return event->fence->Wait(); });
}

void ANeuralNetworksEvent_free(ANeuralNetworksEvent* event) {
  if (event != nullptr && event->is_of_a_run) event->fence->Wait().IgnoreError();
  delete event;
}

}  // extern "C"
}  // namespace nnhal::nnapi
