#include <sys/mman.h>

#include "client/integrations/nnapi/boundary.h"
#include "client/integrations/nnapi/execution_state.h"
#include "client/integrations/nnapi/objects.h"

namespace nnhal::nnapi {
namespace {

absl::Status SetFromMemory(ExecutionState& state, Direction direction, int32_t index,
                           const ANeuralNetworksOperandType* type,
                           const ANeuralNetworksMemory& memory, size_t offset, size_t length) {
  if (memory.whole.described != nullptr && offset == 0 && length == 0) {
    return state.SetArgument(direction, index, type, memory.whole);
  }
  NNHAL_ASSIGN_OR_RETURN(const OperandType element, state.TypeOf(direction, index));
  const int access = direction == Direction::kInput ? PROT_READ : PROT_WRITE;
  NNHAL_ASSIGN_OR_RETURN(auto region, memory.Slice(offset, length, element, access));
  return state.SetArgument(direction, index, type, std::move(region));
}

template <typename Change>
int Configure(ANeuralNetworksExecution* execution, bool needs_one_device, const Change& change,
              std::source_location caller = std::source_location::current()) {
  const auto apply = [&](ExecutionSettings& settings) -> absl::Status {
    if (needs_one_device) {
      NNHAL_RETURN_IF_ERROR(CheckForOneDevice(execution->state->is_for_one_device()));
    }
    change(settings);
    return absl::OkStatus();
  };
  return Guard({execution}, [&] { return execution->state->Configure(apply); }, caller);
}

absl::Status CheckFitted(const OutputShape& shape) {
  if (shape.is_sufficient) return absl::OkStatus();
  return MakeStatus(ErrorStatus::kOutputInsufficientSize, "the output's buffer is too small");
}

}  // namespace

extern "C" {

int ANeuralNetworksExecution_create(ANeuralNetworksCompilation* compilation,
                                    ANeuralNetworksExecution** execution) {
  return Guard({compilation, Cleared(execution)}, [&]() -> absl::Status {
    NNHAL_RETURN_IF_ERROR(compilation->CheckUsable());
    *execution = new ANeuralNetworksExecution{
        std::make_shared<ExecutionState>(*compilation->compiled, compilation->is_for_one_device)};
    return absl::OkStatus();
  });
}

void ANeuralNetworksExecution_free(ANeuralNetworksExecution* execution) { delete execution; }

int ANeuralNetworksExecution_setInput(ANeuralNetworksExecution* execution, int32_t index,
                                      const ANeuralNetworksOperandType* type, const void* buffer,
                                      size_t length) {
  return Guard({execution, UnlessEmpty(buffer, length)}, [&] {
    auto* only_read = static_cast<std::byte*>(const_cast<void*>(buffer));
    return execution->state->SetArgument(Direction::kInput, index, type, {{only_read, length}});
  });
}

int ANeuralNetworksExecution_setInputFromMemory(ANeuralNetworksExecution* execution, int32_t index,
                                                const ANeuralNetworksOperandType* type,
                                                const ANeuralNetworksMemory* memory, size_t offset,
                                                size_t length) {
  return Guard({execution, memory}, [&] {
    return SetFromMemory(*execution->state, Direction::kInput, index, type, *memory, offset,
                         length);
  });
}

int ANeuralNetworksExecution_setOutput(ANeuralNetworksExecution* execution, int32_t index,
                                       const ANeuralNetworksOperandType* type, void* buffer,
                                       size_t length) {
  return Guard({execution, UnlessEmpty(buffer, length)}, [&] {
    return execution->state->SetArgument(Direction::kOutput, index, type,
                                         {{static_cast<std::byte*>(buffer), length}});
  });
}

int ANeuralNetworksExecution_setOutputFromMemory(ANeuralNetworksExecution* execution, int32_t index,
                                                 const ANeuralNetworksOperandType* type,
                                                 const ANeuralNetworksMemory* memory, size_t offset,
                                                 size_t length) {
  return Guard({execution, memory}, [&] {
    return SetFromMemory(*execution->state, Direction::kOutput, index, type, *memory, offset,
                         length);
  });
}

int ANeuralNetworksExecution_enableInputAndOutputPadding(ANeuralNetworksExecution* execution,
                                                         bool enable) {
  return Guard({execution}, [&] { return execution->state->AllowPadding(enable); });
}

int ANeuralNetworksExecution_setReusable(ANeuralNetworksExecution* execution, bool reusable) {
  return Configure(execution, /*needs_one_device=*/false,
                   [&](ExecutionSettings& settings) { settings.reusable = reusable; });
}

int ANeuralNetworksExecution_setMeasureTiming(ANeuralNetworksExecution* execution, bool measure) {
  return Configure(execution, /*needs_one_device=*/true,
                   [&](ExecutionSettings& settings) { settings.options.measure_timing = measure; });
}

int ANeuralNetworksExecution_setTimeout(ANeuralNetworksExecution* execution, uint64_t duration) {
  return Configure(execution, /*needs_one_device=*/true,
                   [&](ExecutionSettings& settings) { settings.timeout = duration; });
}

int ANeuralNetworksExecution_setLoopTimeout(ANeuralNetworksExecution* execution,
                                            uint64_t duration) {
  return Configure(execution, /*needs_one_device=*/false, [&](ExecutionSettings& settings) {
    settings.options.loop_timeout = std::min(ToDuration(duration), kMaxLoopTimeout);
  });
}

int ANeuralNetworksExecution_getOutputOperandRank(ANeuralNetworksExecution* execution,
                                                  int32_t index, uint32_t* rank) {
  return Guard({execution, rank}, [&]() -> absl::Status {
    NNHAL_ASSIGN_OR_RETURN(const OutputShape shape, execution->state->ShapeOf(index));
    *rank = shape.dimensions.size();
    return CheckFitted(shape);
  });
}

int ANeuralNetworksExecution_getOutputOperandDimensions(ANeuralNetworksExecution* execution,
                                                        int32_t index, uint32_t* dimensions) {
  return Guard({execution, dimensions}, [&]() -> absl::Status {
    NNHAL_ASSIGN_OR_RETURN(const OutputShape shape, execution->state->ShapeOf(index));
    if (shape.dimensions.empty()) return InvalidArgument("output ", index, " is a scalar");
    std::ranges::copy(shape.dimensions, dimensions);
    return CheckFitted(shape);
  });
}

int ANeuralNetworksExecution_getDuration(const ANeuralNetworksExecution* execution, int32_t code,
                                         uint64_t* duration) {
  return Guard({execution, Cleared(duration, UINT64_MAX)}, [&]() -> absl::Status {
    NNHAL_RETURN_IF_ERROR(
        CheckIndex("duration code", code, ANEURALNETWORKS_FENCED_DURATION_IN_DRIVER + 1));
    NNHAL_ASSIGN_OR_RETURN(const std::optional<FencedTiming> both, execution->state->timing());
    if (!both) return absl::OkStatus();
    const Timing& timing =
        code < ANEURALNETWORKS_FENCED_DURATION_ON_HARDWARE ? both->launched : both->fenced;
    const bool on_hardware = code == ANEURALNETWORKS_DURATION_ON_HARDWARE ||
                             code == ANEURALNETWORKS_FENCED_DURATION_ON_HARDWARE;
    *duration = (on_hardware ? timing.on_device : timing.in_driver).count();
    return absl::OkStatus();
  });
}

}  // extern "C"
}  // namespace nnhal::nnapi
