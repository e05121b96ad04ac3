#include <algorithm>

#include "client/tflite/operators.h"
#include "client/tflite/tensors.h"
#include "hal/elements.h"
#include "hal/operations/resolver.h"

namespace nnhal::tflite {
namespace {

using enum OperationType;

// Inference cannot see through a computed shape. The file's shape is believed if it has room for
// exactly the input's elements, and the driver checks it against the real one.
Dimensions PlausibleOutputShape(NodeLowering& node) {
  const absl::StatusOr<OperandInfo> output = DescribeTensor(node.OutputTensor());
  const absl::StatusOr<Dimensions> input = node.Shape(0);
  const bool fits = output.ok() && input.ok() && output->element_count() == ElementCount(*input);
  return fits ? output->dimensions : Dimensions();
}

// The new shape is a second input if that is a vector, and otherwise an option.
absl::Status Reshape(NodeLowering& node) {
  std::vector<int32_t> shape = node.options().new_shape;
  if (shape == std::vector<int32_t>{0}) shape.clear();  // How old files spell a scalar.
  if (node.HasInput(1) && node.InputTensor(1).shape.size() == 1) {
    if (!IsConstant(node.InputTensor(1))) {
      return node.Emit(kReshape, {node.Input(0), node.Input(1)}, PlausibleOutputShape(node));
    }
    NNHAL_ASSIGN_OR_RETURN(shape, node.Ints(1));
  }
  return node.Emit({node.Input(0), node.ShapeOperand({shape.begin(), shape.end()})});
}

absl::Status Squeeze(NodeLowering& node) {
  const std::vector<int32_t>& axes = node.options().squeezed_axes;
  return node.Emit({node.Input(0), axes.empty() ? node.builder().Omitted(Int32Tensor({}))
                                                : node.builder().Ints(axes)});
}

absl::Status ExpandDimensions(NodeLowering& node) {
  if (node.IsScalar(0)) return node.Emit(kReshape, {node.Input(0), node.ShapeOperand({1})});
  NNHAL_ASSIGN_OR_RETURN(const int32_t axis, node.Int(1));
  return node.Emit({node.Input(0), axis});
}

absl::Status ShapeOf(NodeLowering& node) {
  NNHAL_ASSIGN_OR_RETURN(const Dimensions shape, node.Shape(0));
  if (shape.empty()) return Unsupported("the shape of a scalar has no elements");
  return node.EmitConstant(node.ShapeOperand(shape));
}

absl::Status Concatenate(NodeLowering& node) {
  if (node.FusedActivation() != Activation::kNone) {
    return Unsupported("a fused activation is not supported");
  }
  int32_t axis = node.options().axis;
  if (axis < 0) {
    NNHAL_ASSIGN_OR_RETURN(const Dimensions shape, node.Shape(0));
    axis += std::ssize(shape);
  }
  std::vector<OperandOrScalar> inputs = node.AllInputs();
  inputs.emplace_back(axis);
  return node.Emit(inputs);
}

absl::Status Pack(NodeLowering& node) {
  NNHAL_ASSIGN_OR_RETURN(const Dimensions shape, node.Shape(0));
  NNHAL_ASSIGN_OR_RETURN(const int axis,
                         NormalizeAxis("axis", node.options().axis, std::ssize(shape) + 1));
  std::vector<OperandOrScalar> inputs = node.AllInputs();
  inputs.insert(inputs.begin(), axis);
  if (!shape.empty()) return node.Emit(inputs);
  // Scalars are held as [1], so packing them gives one axis too many.
  return node.Emit(kReshape, {node.builder().Apply(kPack, inputs), node.ShapeOperand({-1})});
}

absl::Status Split(NodeLowering& node) {
  NNHAL_ASSIGN_OR_RETURN(const int32_t axis, node.Int(0));
  return node.Emit({node.Input(1), axis, static_cast<int32_t>(node.output_count())});
}

absl::Status StridedSlice(NodeLowering& node) {
  const Options& options = node.options();
  if (options.ellipsis_mask != 0 || options.new_axis_mask != 0 || options.end_is_offset) {
    return Unsupported("an ellipsis, new axes and relative ends are not supported");
  }
  // Converters spell x[-1] as the range from -1 to 0, which to NNAPI is empty.
  int32_t end_mask = options.end_mask;
  const std::vector<int32_t> begin = node.Ints(1).value_or(std::vector<int32_t>());
  for (int axis = 0; axis < std::min<int64_t>(std::ssize(begin), kMaxRank); ++axis) {
    if (begin[axis] == -1) end_mask |= options.shrink_mask & (1 << axis);
  }
  return node.Emit({node.Input(0), node.Input(1), node.Input(2), node.Input(3), options.begin_mask,
                    end_mask, options.shrink_mask});
}

absl::Status PadWithValue(NodeLowering& node) {
  if (!node.HasInput(2)) return node.Emit(kPad, node.AllInputs());
  const Tensor& tensor = node.InputTensor(2);
  NNHAL_ASSIGN_OR_RETURN(const OperandInfo info, DescribeTensor(tensor), "input 2");
  if (std::ssize(tensor.data) != ElementSize(info.type)) {
    return Unsupported("the value to pad with must be one constant");
  }
  const double value = LoadElement(StorageOf(info.type), tensor.data.data(), 0);
  return node.Emit({node.Input(0), node.Input(1),
                    IsQuantized(info.type) ? OperandOrScalar(static_cast<int32_t>(value)) : value});
}

absl::Status MirrorPad(NodeLowering& node) {
  return node.Emit({node.Input(0), node.Input(1), node.options().mirror_mode});
}

absl::Status MoveBlocks(NodeLowering& node) {
  return node.Emit({node.Input(0), node.options().block_size});
}

constexpr OperatorRule kRules[] = {
    {"CONCATENATION", kConcatenation, Concatenate, 1, kAnyNumber},
    {"DEPTH_TO_SPACE", kDepthToSpace, MoveBlocks},
    {"EXPAND_DIMS", kExpandDims, ExpandDimensions, 2},
    {"MIRROR_PAD", kMirrorPad, MirrorPad, 2},
    {"PACK", kPack, Pack, 1, kAnyNumber},
    {"PAD", kPad, Direct, 2},
    {"PADV2", kPadV2, PadWithValue, 2, 1},
    {"RESHAPE", kReshape, Reshape, 1, 1},
    {"SHAPE", kReshape, ShapeOf},
    {"SLICE", kSlice, Direct, 3},
    {"SPACE_TO_DEPTH", kSpaceToDepth, MoveBlocks},
    {"SPLIT", kSplit, Split, 2},
    {"SQUEEZE", kSqueeze, Squeeze},
    {"STRIDED_SLICE", kStridedSlice, StridedSlice, 4},
    {"TILE", kTile, Direct, 2},
    {"TRANSPOSE", kTranspose, Direct, 2},
};

}  // namespace

std::span<const OperatorRule> ShapeOperators() { return kRules; }

}  // namespace nnhal::tflite
