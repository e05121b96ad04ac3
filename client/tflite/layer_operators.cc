#include <algorithm>

#include "client/tflite/operators.h"
#include "client/tflite/tensors.h"
#include "hal/operations/window.h"

namespace nnhal::tflite {
namespace {

using enum OperationType;

constexpr bool kChannelsLast = false;

PaddingScheme SchemeOf(const Options& options) {
  return options.padding == Padding::kSame ? PaddingScheme::kSame : PaddingScheme::kValid;
}

bool IsDilated(const Options& options) {
  return options.dilation_width != 1 || options.dilation_height != 1;
}

absl::StatusOr<Dimensions> ShapeOfRank(NodeLowering& node, size_t input, size_t rank) {
  NNHAL_ASSIGN_OR_RETURN(Dimensions shape, node.Shape(input));
  if (shape.size() == rank) return shape;
  return InvalidArgument("input ", input, " must have rank ", rank, ", got shape ",
                         ShapeText(shape));
}

// Where a layer's tensors are among its inputs.
struct LayerInputs {
  size_t data = 0;
  size_t weights = 1;
  size_t bias = 2;
};

// NNAPI needs a bias, and one whose scale is the product of the input's and the weights'. LiteRT
// computes with that product whatever the file says, so the file's scale is set aside.
absl::StatusOr<OperandId> Bias(NodeLowering& node, int64_t channels, LayerInputs at = {}) {
  const OperandInfo data = node.InputInfo(at.data);
  const Tensor& weights = node.InputTensor(at.weights);
  OperandInfo info = {.type = data.type, .dimensions = {channels}};
  if (IsQuantized(data.type)) {
    const std::vector<float>& scales = weights.quantization.scales;
    NNHAL_RETURN_IF_ERROR(node.Charge(std::ssize(scales) * sizeof(float)));
    info = Int32Tensor({channels}, scales.size() == 1 ? data.scale * scales[0] : 0);
  } else if (weights.type == TensorType::kInt8 || weights.type == TensorType::kUint8) {
    return Unsupported("hybrid weights (", weights.type, " with a ", node.InputTensor(at.data).type,
                       " input) are not supported");
  }
  if (!node.HasInput(at.bias)) return node.Filled(info, 0);
  const Tensor& bias = node.InputTensor(at.bias);
  if (!IsQuantized(data.type) || bias.type != TensorType::kInt32 || !IsConstant(bias)) {
    return node.Input(at.bias);
  }
  return node.builder().BorrowedConstant(info, bias.data);
}

// `ratio` is the number of groups, or the depth multiplier.
absl::Status EmitConvolution(NodeLowering& node, OperationType type, int64_t output_channels,
                             int64_t ratio = 1) {
  const Options& options = node.options();
  NNHAL_ASSIGN_OR_RETURN(const OperandId bias, Bias(node, output_channels));
  std::vector<OperandOrScalar> inputs = {
      node.Input(0),     node.Input(1),        bias,
      SchemeOf(options), options.stride_width, options.stride_height};
  if (type != kConv2d) inputs.emplace_back(static_cast<int32_t>(ratio));
  inputs.emplace_back(node.FusedActivation());
  if (type == kGroupedConv2d) {
    if (IsDilated(options)) return Unsupported("groups together with dilation are not supported");
    inputs.emplace_back(kChannelsLast);
  } else if (IsDilated(options)) {
    inputs.insert(inputs.end(), {kChannelsLast, options.dilation_width, options.dilation_height});
  }
  return node.Emit(type, inputs);
}

absl::Status Convolution(NodeLowering& node) {
  NNHAL_ASSIGN_OR_RETURN(const Dimensions filter, ShapeOfRank(node, 1, 4));
  const Dimensions image = node.InputInfo(0).dimensions;
  const int64_t groups = image.size() == 4 ? image[3] / filter[3] : 1;
  return EmitConvolution(node, groups > 1 ? kGroupedConv2d : kConv2d, filter[0], groups);
}

// Converters have written wrong depth multipliers, so it comes from the shapes.
absl::Status Depthwise(NodeLowering& node) {
  NNHAL_ASSIGN_OR_RETURN(const Dimensions image, ShapeOfRank(node, 0, 4));
  NNHAL_ASSIGN_OR_RETURN(const Dimensions filter, ShapeOfRank(node, 1, 4));
  return EmitConvolution(node, kDepthwiseConv2d, filter[3], filter[3] / image[3]);
}

absl::Status TransposedConvolution(NodeLowering& node) {
  const Options& options = node.options();
  NNHAL_ASSIGN_OR_RETURN(const Dimensions filter, ShapeOfRank(node, 1, 4));
  NNHAL_ASSIGN_OR_RETURN(const OperandId bias, Bias(node, filter[0], {.data = 2, .bias = 3}));
  return node.Emit({node.Input(2), node.Input(1), bias, node.Input(0), SchemeOf(options),
                    options.stride_width, options.stride_height, node.FusedActivation(),
                    kChannelsLast});
}

OperandId Reshape(NodeLowering& node, OperandId operand, const Dimensions& shape) {
  return node.builder().Apply(kReshape, {operand, node.ShapeOperand(shape)});
}

absl::Status FullyConnected(NodeLowering& node) {
  if (node.options().shuffled_weights) return Unsupported("shuffled weights are not supported");
  NNHAL_ASSIGN_OR_RETURN(const Dimensions matrix, ShapeOfRank(node, 1, 2));
  const int64_t units = matrix[0];
  const int64_t depth = matrix[1];
  NNHAL_ASSIGN_OR_RETURN(const OperandId bias, Bias(node, units));
  Dimensions result = {-1, units};
  if (node.options().keep_dimensions) {
    NNHAL_ASSIGN_OR_RETURN(result, node.Shape(0));
    if (result.empty()) return InvalidArgument("the input cannot be a scalar");
    result.back() = units;
  }

  OperationType type = kFullyConnected;
  std::vector<OperandOrScalar> inputs;
  NNHAL_ASSIGN_OR_RETURN(const OperandInfo weights, DescribeTensor(node.InputTensor(1)));
  if (weights.channels() != nullptr) {
    // Only a convolution takes a scale per channel.
    type = kConv2d;
    inputs = {Reshape(node, node.Input(0), {-1, 1, 1, depth}),
              node.builder().BorrowedConstant(weights.WithShape({units, 1, 1, depth}),
                                              node.InputTensor(1).data),
              bias,
              PaddingScheme::kValid,
              1,
              1,
              node.FusedActivation()};
  } else {
    const bool is_vector = node.InputInfo(0).rank() == 1;
    inputs = {is_vector ? Reshape(node, node.Input(0), {-1, depth}) : node.Input(0), node.Input(1),
              bias, node.FusedActivation()};
    if (result.size() == 2) return node.Emit(inputs);
  }
  const OperandId rows = node.builder().Apply(type, inputs, node.OutputInfo());
  return node.Emit(kReshape, {rows, node.ShapeOperand(result)});
}

absl::Status Pooling(NodeLowering& node) {
  const Options& options = node.options();
  return node.Emit({node.Input(0), SchemeOf(options), options.stride_width, options.stride_height,
                    options.window_width, options.window_height, node.FusedActivation()});
}

absl::Status Resize(NodeLowering& node) {
  NNHAL_ASSIGN_OR_RETURN(const std::vector<int32_t> size, node.Ints(1));
  if (size.size() != 2) return InvalidArgument("the size needs 2 values, got ", size.size());
  return node.Emit({node.Input(0), /*width=*/size[1], /*height=*/size[0], kChannelsLast,
                    node.options().align_corners, node.options().half_pixel_centers});
}

bool AreImageAxes(std::vector<int32_t> axes) {
  for (int32_t& axis : axes) axis += axis < 0 ? 4 : 0;
  std::ranges::sort(axes);
  return axes == std::vector<int32_t>{1, 2};
}

// NNAPI's MEAN cannot change the quantization, but a classifier's global average nearly always
// does. A depthwise filter of ones at the scale 1 / pixels does both in one step, on integers.
absl::Status Mean(NodeLowering& node) {
  constexpr int64_t kLargestFilter = 1 << 20;
  const bool keep_dimensions = node.options().keep_dimensions;
  const OperandInfo image = node.InputInfo(0);
  const absl::StatusOr<std::vector<int32_t>> axes = node.Ints(1);
  const Dimensions& shape = image.dimensions;
  if (!IsQuantized(image.type) || SameEncoding(image, node.OutputInfo()) || image.rank() != 4 ||
      !axes.ok() || !AreImageAxes(*axes) || image.element_count() == 0 ||
      shape[1] * shape[2] * shape[3] > kLargestFilter) {
    return node.Emit({node.Input(0), node.Input(1), keep_dimensions ? 1 : 0});
  }
  const float scale = 1 / static_cast<float>(shape[1] * shape[2]);
  const std::vector<OperandOrScalar> inputs = {
      node.Input(0),
      node.Filled({image.type, {1, shape[1], shape[2], shape[3]}, scale}, 1),
      node.Filled(Int32Tensor({shape[3]}, image.scale * scale), 0),
      PaddingScheme::kValid,
      /*stride_width=*/1,
      /*stride_height=*/1,
      /*depth_multiplier=*/1,
      Activation::kNone};
  if (keep_dimensions) return node.Emit(kDepthwiseConv2d, inputs);
  const OperandId means = node.builder().Apply(kDepthwiseConv2d, inputs, node.OutputInfo());
  return node.Emit(kReshape, {means, node.ShapeOperand({shape[0], shape[3]})});
}

constexpr OperatorRule kRules[] = {
    {"AVERAGE_POOL_2D", kAveragePool2d, Pooling},
    {"CONV_2D", kConv2d, Convolution, 2, 1},
    {"DEPTHWISE_CONV_2D", kDepthwiseConv2d, Depthwise, 2, 1},
    {"FULLY_CONNECTED", kFullyConnected, FullyConnected, 2, 1},
    {"L2_POOL_2D", kL2Pool2d, Pooling},
    {"MAX_POOL_2D", kMaxPool2d, Pooling},
    {"MEAN", kMean, Mean, 2},
    {"RESIZE_BILINEAR", kResizeBilinear, Resize, 2},
    {"RESIZE_NEAREST_NEIGHBOR", kResizeNearestNeighbor, Resize, 2},
    {"TRANSPOSE_CONV", kTransposeConv2d, TransposedConvolution, 3, 1},
};

}  // namespace

std::span<const OperatorRule> LayerOperators() { return kRules; }

}  // namespace nnhal::tflite
