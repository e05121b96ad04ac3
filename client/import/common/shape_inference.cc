#include "client/import/common/shape_inference.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "client/import/common/folding.h"
#include "hal/base/status.h"
#include "hal/limits.h"
#include "hal/model/elements.h"
#include "hal/model/source_node.h"
#include "hal/operations/built_in_types.h"
#include "hal/operations/resolver.h"
#include "hal/operations/table.h"

namespace nnhal {
namespace {

using Shapes = std::vector<DeclaredShape>;

// Enough for the paddings of any shape. A larger tensor is data.
constexpr int64_t kMostValueBytes = kMaxRank * 2 * sizeof(int64_t);

// Follows shapes through one subgraph, and the values of the small tensors that steer them.
class Inference {
 public:
  // `steps` bounds the work on subgraphs, which may call each other any number of times.
  Inference(const Model& model, const Subgraph& graph, int64_t& steps)
      : model_(model), graph_(graph), steps_(steps), found_(graph.operands.size()) {}

  absl::StatusOr<Shapes> Run(std::span<const DeclaredShape> inputs) && {
    for (size_t i = 0; i < inputs.size(); ++i) Refine(graph_.inputs[i], inputs[i]);
    for (int32_t i = 0; i < std::ssize(graph_.operations); ++i) {
      const Operation& operation = graph_.operations[i];
      if (operation.type == OperationType::kIf) {
        InferBranches(operation);
      } else if (operation.type == OperationType::kWhile) {
        InferLoop(operation);
      } else {
        NNHAL_RETURN_IF_ERROR(Infer(operation), FaultLabel(graph_, i));
      }
    }
    return ShapesOf(graph_.outputs);
  }

 private:
  struct Found {
    std::optional<OperandInfo> info;
    std::optional<std::vector<std::byte>> value;
  };

  const OperandInfo& Info(int32_t operand) const {
    if (const std::optional<OperandInfo>& info = found_[operand].info) return *info;
    return graph_.operands[operand];
  }

  // Null unless it is known.
  const std::byte* Value(int32_t index) const {
    static constexpr std::byte kNothing{};
    const Operand& operand = graph_.operands[index];
    if (Info(index).is_exact && Info(index).element_count() == 0) return &kNothing;
    if (operand.lifetime == OperandLifetime::kConstantCopy) return ConstantData(model_, operand);
    return found_[index].value ? found_[index].value->data() : nullptr;
  }

  Shapes ShapesOf(std::span<const int32_t> operands) const {
    Shapes shapes;
    for (const int32_t operand : operands) shapes.push_back(Info(operand).shape());
    return shapes;
  }

  void Refine(int32_t operand, const DeclaredShape& shape) {
    const Operand& declared = graph_.operands[operand];
    if (IsFullyKnown(declared)) return;
    const std::optional<DeclaredShape> merged = MergeShapes(declared.shape(), shape);
    if (merged) found_[operand].info = declared.WithDeclaredShape(*merged);
  }

  absl::Status Infer(const Operation& operation) {
    const OperationSpec* spec = FindOperation(operation.type);
    if (spec == nullptr || spec->counts_rows) return absl::OkStatus();
    ArgumentList inputs;
    ArgumentList outputs;
    for (const int32_t input : operation.inputs) {
      const bool omitted = graph_.operands[input].lifetime == OperandLifetime::kNoValue;
      if (!omitted && !IsFullyKnown(Info(input))) return absl::OkStatus();
      inputs.push_back({&Info(input), omitted, Value(input)});
    }
    for (const int32_t output : operation.outputs) outputs.push_back({&graph_.operands[output]});
    NNHAL_ASSIGN_OR_RETURN(const Arguments arguments, Arguments::Match(*spec, inputs, outputs));
    const auto is_missing = [](const Argument& input) {
      return input.port->is_parameter && !input.omitted && input.value == nullptr;
    };
    if (std::ranges::any_of(arguments.inputs(), is_missing)) return absl::OkStatus();
    NNHAL_ASSIGN_OR_RETURN(const Resolution resolution, Resolve(arguments));
    for (size_t i = 0; i < operation.outputs.size(); ++i) {
      Refine(operation.outputs[i], DeclaredShape::Exactly(resolution.output_shapes[i]));
    }
    if (operation.outputs.size() == 1) {
      found_[operation.outputs[0]].value = Evaluate(arguments, resolution);
    }
    return absl::OkStatus();
  }

  static std::optional<std::vector<std::byte>> Evaluate(const Arguments& arguments,
                                                        const Resolution& resolution) {
    const OperationType type = built_in::InNnapi(arguments.spec().type);
    const OperandType result = arguments.Output().type;
    const ElementType element = ElementTypeOf(result);
    if (!importer::IsFoldable(result) && result != spec::kInt32) return std::nullopt;
    const int64_t size = ByteSize(element, ElementCount(resolution.output_shapes[0]));
    if (size > kMostValueBytes) return std::nullopt;
    if (type == built_in::kShape) {
      const Dimensions& shape = arguments.inputs()[0].info->dimensions;
      std::vector<std::byte> bytes(size);
      for (int64_t i = 0; i < std::ssize(shape); ++i) {
        StoreInteger(element, bytes.data(), i, shape[i]);
      }
      return bytes;
    }
    std::vector<importer::FoldingInput> tensors;
    for (const Argument& input : arguments.inputs()) {
      const OperandInfo& info = *input.info;
      if (!info.is_tensor()) continue;
      if (input.value == nullptr || !importer::IsFoldable(info.type)) return std::nullopt;
      tensors.push_back(
          {ElementTypeOf(info.type), info.dimensions, std::span(input.value, info.byte_size())});
    }
    return importer::Fold(type, tensors, resolution, element);
  }

  // Nothing if the subgraph cannot take these shapes, which matters only if a run reaches it.
  std::optional<Shapes> Call(int32_t operand, const Shapes& inputs) const {
    const Subgraph& callee = model_.referenced[graph_.operands[operand].location.offset];
    steps_ -= std::ssize(callee.operands) + std::ssize(callee.operations);
    if (steps_ < 0) return std::nullopt;
    absl::StatusOr<Shapes> outputs = Inference(model_, callee, steps_).Run(inputs);
    return outputs.ok() ? std::optional(*std::move(outputs)) : std::nullopt;
  }

  void InferBranches(const Operation& operation) {
    const Shapes inputs = ShapesOf(std::span(operation.inputs).subspan(3));
    const std::optional<Shapes> first = Call(operation.inputs[1], inputs);
    const std::optional<Shapes> second = Call(operation.inputs[2], inputs);
    for (size_t i = 0; first && second && i < operation.outputs.size(); ++i) {
      Refine(operation.outputs[i], EitherShape((*first)[i], (*second)[i]));
    }
  }

  // Opens the sizes that a pass changes, until the body gives shapes that it takes.
  void InferLoop(const Operation& operation) {
    Shapes values = ShapesOf(std::span(operation.inputs).subspan(2));
    for (Shapes before; before != values;) {
      before = values;
      const std::optional<Shapes> after = Call(operation.inputs[1], values);
      if (!after) return;
      std::ranges::transform(*after, before, values.begin(), EitherShape);
    }
    for (size_t i = 0; i < operation.outputs.size(); ++i) Refine(operation.outputs[i], values[i]);
  }

  const Model& model_;
  const Subgraph& graph_;
  int64_t& steps_;
  std::vector<Found> found_;  // By operand.
};

}  // namespace

absl::StatusOr<std::vector<DeclaredShape>> InferOutputShapes(
    const Model& model, std::span<const Dimensions> input_shapes) {
  const Subgraph& main = model.main;
  if (input_shapes.size() != main.inputs.size()) {
    return InvalidArgument("the model has ", Counted(std::ssize(main.inputs), "input"), ", got ",
                           Counted(std::ssize(input_shapes), "shape"));
  }
  Shapes inputs;
  for (const Dimensions& shape : input_shapes) {
    const Operand& input = main.operands[main.inputs[inputs.size()]];
    NNHAL_RETURN_IF_ERROR(CheckedByteSize(input, shape).status(), "input ", inputs.size());
    if (!Satisfies(shape, input.shape())) {
      return InvalidArgument("input ", inputs.size(), " must have shape ",
                             ShapeText(input.dimensions), ", got ", ShapeText(shape));
    }
    inputs.push_back(DeclaredShape::Exactly(shape));
  }
  int64_t steps = kMaxOperationArguments;
  return Inference(model, main, steps).Run(inputs);
}

DeclaredShape EitherShape(const DeclaredShape& a, const DeclaredShape& b) {
  if (a == b) return a;
  Dimensions shape = a.dimensions;
  if (shape.size() != b.dimensions.size()) return {};
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] != b.dimensions[axis]) shape[axis] = 0;
  }
  return {shape};
}

}  // namespace nnhal
