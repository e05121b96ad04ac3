#include "client/execution.h"

#include <algorithm>
#include <utility>

#include "hal/base/status.h"

namespace nnhal {
namespace {

// The C++ type that holds an element, as Execution::NameOf spells it.
std::string_view StoredAs(OperandType type) {
  using enum ElementType;
  constexpr std::pair<ElementType, std::string_view> kNames[] = {
      {kFloat32, "float"}, {kFloat64, "double"},  {kFloat16, "uint16_t"}, {kBfloat16, "uint16_t"},
      {kInt64, "int64_t"}, {kUint64, "uint64_t"}, {kInt32, "int32_t"},    {kUint32, "uint32_t"},
      {kInt16, "int16_t"}, {kUint16, "uint16_t"}, {kInt8, "int8_t"},      {kUint8, "uint8_t"},
      {kBool, "bool"},
  };
  for (const auto& [element, name] : kNames) {
    if (element == ElementTypeOf(type)) return name;
  }
  return {};  // Only its vendor knows what an extension's type holds.
}

}  // namespace

absl::StatusOr<Execution> Execution::Create(CompiledModel model,
                                            const std::vector<Dimensions>& input_shapes,
                                            const std::vector<Dimensions>& output_shapes) {
  std::vector<RequestArgument> places;
  int64_t end = 0;
  for (const Direction direction : {Direction::kInput, Direction::kOutput}) {
    const ModelInterface& interface = model.prepared()->interface();
    const auto& operands = interface.operands(direction);
    const auto& shapes = direction == Direction::kInput ? input_shapes : output_shapes;
    if (!shapes.empty() && shapes.size() != operands.size()) {
      return InvalidArgument("got ", Counted(std::ssize(shapes), "shape"), " for ",
                             Counted(std::ssize(operands), Text(direction)));
    }
    for (size_t i = 0; i < operands.size(); ++i) {
      const DeclaredShape declared = shapes.empty() || shapes[i].empty()
                                         ? operands[i].shape()
                                         : DeclaredShape::Exactly(shapes[i]);
      const Dimensions& shape = declared.dimensions;
      if (!IsFullyKnown(operands[i], declared)) {
        return InvalidArgument(interface.Label(direction, i), " needs a fully known shape, got ",
                               ShapeText(shape));
      }
      NNHAL_ASSIGN_OR_RETURN(const int64_t size, CheckedByteSize(operands[i], shape),
                             interface.Label(direction, i));
      places.push_back({.location = {.offset = end, .length = size},
                        .dimensions = shape,
                        .is_exact = declared.is_exact});
      end += RoundUp(size, kPreferredAlignment);
    }
  }
  NNHAL_ASSIGN_OR_RETURN(const std::shared_ptr<Memory> memory,
                         Memory::CreateShared(std::max<int64_t>(end, 1)));
  std::vector<InputBuffer> inputs;
  std::vector<OutputBuffer> outputs;
  for (const auto& [omitted, location, shape, is_exact] : places) {
    const std::span<std::byte> bytes(memory->data() + location.offset, location.length);
    if (inputs.size() < model.inputs().size()) {
      inputs.push_back({bytes, shape, memory, nullptr, is_exact});
    } else {
      outputs.push_back({bytes, shape, memory, nullptr, is_exact});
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

std::span<const std::byte> Execution::BytesOf(Direction direction, size_t index,
                                              std::string_view type) const {
  const ModelInterface& interface = model_.prepared()->interface();
  const auto& operands = interface.operands(direction);
  if (index >= operands.size()) {
    mistake_.Update(InvalidArgument(direction, " ", index, " was asked for, but the model has ",
                                    Counted(std::ssize(operands), Text(direction))));
    return {};
  }
  const std::string_view stored = StoredAs(operands[index].type);
  if (type != stored && type != "std::byte" && !stored.empty() &&
      !(stored == "bool" && type == "uint8_t")) {
    mistake_.Update(InvalidArgument(interface.Label(direction, index), " was asked for as ", type,
                                    ", but it is ", operands[index].type, ", which is stored as ",
                                    stored));
    return {};
  }
  if (direction == Direction::kInput) return inputs_[index].bytes;
  return outputs_[index].bytes;
}

absl::StatusOr<ExecutionResult> Execution::Run(const ExecuteOptions& options) {
  if (!mistake_.ok()) return std::exchange(mistake_, absl::OkStatus());
  return model_.RunThrough(area_, inputs_, outputs_, options);
}

absl::StatusOr<std::shared_ptr<FencedRun>> Execution::Start(FenceOptions fences,
                                                            const ExecuteOptions& options) const {
  if (!mistake_.ok()) return std::exchange(mistake_, absl::OkStatus());
  return model_.Start(inputs_, outputs_, std::move(fences), options);
}

}  // namespace nnhal
