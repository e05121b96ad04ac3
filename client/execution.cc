#include "client/execution.h"

#include <utility>

#include "hal/base/status.h"

namespace nnhal {

absl::StatusOr<Execution> Execution::Create(CompiledModel model,
                                            const std::vector<Dimensions>& input_shapes,
                                            const std::vector<Dimensions>& output_shapes) {
  std::vector<RequestArgument> places;
  int64_t end = 0;
  for (const Direction direction : {Direction::kInput, Direction::kOutput}) {
    const auto& operands = model.prepared()->interface().operands(direction);
    const auto& shapes = direction == Direction::kInput ? input_shapes : output_shapes;
    if (!shapes.empty() && shapes.size() != operands.size()) {
      return InvalidArgument("got ", Counted(std::ssize(shapes), "shape"), " for ",
                             Counted(std::ssize(operands), Text(direction)));
    }
    for (size_t i = 0; i < operands.size(); ++i) {
      const Dimensions& shape =
          shapes.empty() || shapes[i].empty() ? operands[i].dimensions : shapes[i];
      if (!IsFullyKnown(operands[i], shape)) {
        return InvalidArgument(direction, " ", i, " needs a fully known shape, got ",
                               ShapeText(shape));
      }
      NNHAL_ASSIGN_OR_RETURN(const int64_t size, CheckedByteSize(operands[i], shape), direction,
                             " ", i);
      places.push_back({.location = {.offset = end, .length = size}, .dimensions = shape});
      end += RoundUp(size, kPreferredAlignment);
    }
  }
  NNHAL_ASSIGN_OR_RETURN(const std::shared_ptr<Memory> memory, Memory::CreateShared(end));
  std::vector<InputBuffer> inputs;
  std::vector<OutputBuffer> outputs;
  for (const auto& [omitted, location, shape] : places) {
    const std::span<std::byte> bytes(memory->data() + location.offset, location.length);
    if (inputs.size() < model.inputs().size()) {
      inputs.push_back({bytes, shape, memory});
    } else {
      outputs.push_back({bytes, shape, memory});
    }
  }
  return CreateOn(std::move(model), std::move(inputs), std::move(outputs));
}

absl::StatusOr<Execution> Execution::CreateOn(CompiledModel model, std::vector<InputBuffer> inputs,
                                              std::vector<OutputBuffer> outputs) {
  Execution execution(std::move(model), std::move(inputs), std::move(outputs));
  NNHAL_RETURN_IF_ERROR(execution.area_.Bind(execution.model_.prepared()->interface(),
                                             execution.inputs_, execution.outputs_));
  return execution;
}

absl::StatusOr<ExecutionResult> Execution::Run(const ExecuteOptions& options) {
  return model_.RunThrough(area_, inputs_, outputs_, options);
}

absl::StatusOr<std::shared_ptr<FencedRun>> Execution::Start(FenceOptions fences,
                                                            const ExecuteOptions& options) const {
  return model_.Start(inputs_, outputs_, std::move(fences), options);
}

}  // namespace nnhal
