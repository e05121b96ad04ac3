#include <algorithm>
#include <cstring>
#include <optional>
#include <utility>

#include "client/import/common/margins.h"
#include "client/import/tflite/compressed_weights.h"
#include "client/import/tflite/operators/operators.h"
#include "client/import/tflite/operators/quant_spec.h"
#include "client/import/tflite/tensors.h"
#include "hal/operations/built_in_types.h"
#include "hal/operations/general/window.h"
#include "hal/operations/spec.h"
#include "hal/operations/specialized/lookup.h"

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

bool Is8Bit(const OperandInfo& info) { return IsQuantized(info.type) && info.element_size() == 1; }

// Where a layer's tensors are among its inputs.
struct LayerInputs {
  size_t data = 0;
  size_t weights = 1;
  size_t bias = 2;
};

// A layer's tensors, in types that NNAPI takes together. `result` is what they give.
struct Layer {
  OperandId data;
  OperandId weights;
  OperandId bias;
  OperandInfo result;
};

// The first converters marked such weights uint8, though they stored int8.
OperandId RealWeights(NodeLowering& node, size_t i, const OperandInfo& encoding) {
  OperandId weights = node.Input(i);
  const OperandInfo info = node.Info(weights);
  if (node.InputTensor(0).type == TensorType::kFloat32 && info.type == spec::kQU8 &&
      info.zero_point == 0 && node.IsConstant(weights)) {
    weights = node.Reinterpret(weights, Int8Tensor({}, info.scale, 0));
  }
  return node.Convert(weights, encoding);
}

// Devices multiply floats by weights of 4 or 2 bits as they are stored, but convolve with none. So
// a convolution of integers stays one, on a copy of 8 bits.
bool HasIntegerWeights(const NodeLowering& node, size_t i) {
  const Tensor& weights = node.InputTensor(i);
  if (!IsCompressed(weights)) return !HasScalesApart(weights);
  const bool is_product = node.counterpart() == kFullyConnected;
  return CanBeWidened(weights) && !(is_product && HasPackedElements(weights));
}

// NNAPI needs a bias, and one whose scale is the product of the input's and the weights'. LiteRT
// computes with that product whatever the file says, so the file's scale is set aside.
Layer ReadLayer(NodeLowering& node, int64_t channels, LayerInputs at = {}) {
  const OperandId data = node.Input(at.data);
  const OperandInfo info = node.Encoding(data);
  const OperandInfo output = node.OutputInfo();
  const auto zeros = [&](const OperandInfo& bias) {
    return node.Constant(bias.WithShape({channels}), {0});
  };
  if (Is8Bit(info) && output.type == info.type && HasIntegerWeights(node, at.weights)) {
    const OperandId weights = node.IntegerInput(at.weights);
    const OperandInfo bias = Int32Tensor({}, info.scale * node.Info(weights).scale);
    if (node.HasInput(at.bias) && node.Info(node.Input(at.bias)).type != spec::kI32) {
      node.Fail(InvalidArgument("the bias cannot be ", node.InputTensor(at.bias).type));
    }
    return {data, weights,
            node.HasInput(at.bias) ? node.Reinterpret(node.Input(at.bias), bias) : zeros(bias),
            output};
  }
  // All other mixtures of types are computed in floats.
  const OperandInfo real = info.type == spec::kF16 ? info : Float32Tensor({});
  std::vector<float> scales;
  if (IsQuantized(info.type)) scales = node.InputTensor(at.weights).quantization.scales;
  for (float& scale : scales) scale *= info.scale;
  return {
      node.Convert(data, real), RealWeights(node, at.weights, real),
      node.HasInput(at.bias) ? node.Convert(node.RealInput(at.bias, scales), real) : zeros(real),
      real};
}

absl::Status YieldLayer(NodeLowering& node, OperandId result) {
  return IsQuantized(node.OutputInfo().type) ? node.YieldNumber(result) : node.Yield(result);
}

// Where inference has lost it, the file's word is taken, unless that is the 1 of an open size.
std::optional<int64_t> InputChannels(NodeLowering& node) {
  const Dimensions image = node.Info(node.Input(0)).dimensions;
  if (image.size() == 4 && image[3] > 0) return image[3];
  const Tensor& stated = node.InputTensor(0);
  if (stated.shape.empty() || stated.shape.back() < 1) return std::nullopt;
  const bool is_open = stated.shape.back() == 1 && OpenShapeOf(stated).dimensions.back() == 0;
  return is_open ? std::nullopt : std::optional<int64_t>(stated.shape.back());
}

// `ratio` is the number of groups, or the depth multiplier.
absl::Status EmitConvolution(NodeLowering& node, OperationType type, const Layer& layer,
                             const Size& ratio) {
  const Options& options = node.options();
  Emitter::Inputs inputs = {layer.data,        layer.weights,        layer.bias,
                            SchemeOf(options), options.stride_width, options.stride_height};
  if (type != kConv2d) inputs.push_back(node.Parameter(ratio));
  inputs.emplace_back(node.FusedActivation());
  if (type == kGroupedConv2d || IsDilated(options)) inputs.emplace_back(kChannelsLast);
  if (IsDilated(options)) {
    inputs.insert(inputs.end(), {options.dilation_width, options.dilation_height});
  }
  return YieldLayer(node, node.Apply(type, inputs, layer.result));
}

absl::Status Convolution(NodeLowering& node) {
  NNHAL_ASSIGN_OR_RETURN(const Dimensions filter, node.FixedShape(1, 4));
  const Layer layer = ReadLayer(node, filter[0]);
  const int64_t groups = InputChannels(node).value_or(filter[3]) / filter[3];
  return EmitConvolution(node, groups > 1 ? kGroupedConv2d : kConv2d, layer, groups);
}

// Converters have written wrong depth multipliers, so it comes from the shapes.
absl::Status Depthwise(NodeLowering& node) {
  NNHAL_ASSIGN_OR_RETURN(const Dimensions filter, node.FixedShape(1, 4));
  const Layer layer = ReadLayer(node, filter[3]);
  const std::optional<int64_t> known = InputChannels(node);
  const Size channels =
      known ? Size(*known)
            : node.Slice(node.Apply(built_in::kShape, {layer.data}, Int32Tensor({4})), 0, 3, 1);
  return EmitConvolution(node, kDepthwiseConv2d, layer, node.Combine(kDiv, filter[3], channels));
}

absl::Status TransposedConvolution(NodeLowering& node) {
  const Options& options = node.options();
  NNHAL_ASSIGN_OR_RETURN(const Dimensions filter, node.FixedShape(1, 4));
  const Layer layer = ReadLayer(node, filter[0], {.data = 2, .bias = 3});
  return YieldLayer(node, node.Apply(kTransposeConv2d,
                                     {layer.data, layer.weights, layer.bias, node.Input(0),
                                      SchemeOf(options), options.stride_width,
                                      options.stride_height, node.FusedActivation(), kChannelsLast},
                                     layer.result.WithShape({0, 0, 0, filter[0]})));
}

// Of MediaPipe's transposed convolution, as they are stored.
struct MediaPipeOptions {
  PaddingScheme padding = PaddingScheme::kSame;
  int32_t stride_width = 1;
  int32_t stride_height = 1;
};

// Several sizes of output fit one input. The file's shapes say which, unless they are open.
Size TransposedSize(NodeLowering& node, int axis, const Size& size, int64_t stride, int64_t usual) {
  const Dimensions input = OpenShapeOf(node.InputTensor(0)).dimensions;
  const Dimensions output = OpenShapeOf(node.OutputTensor()).dimensions;
  const bool is_stated =
      input.size() == 4 && output.size() == 4 && input[axis] > 0 && output[axis] > 0;
  return node.Combine(kAdd, node.Combine(kMul, size, stride),
                      is_stated ? output[axis] - input[axis] * stride : usual);
}

absl::Status MediaPipeTransposedConvolution(NodeLowering& node) {
  MediaPipeOptions options;
  const std::span<const std::byte> bytes = node.source().custom_options;
  if (bytes.size() < sizeof(options)) {
    return InvalidArgument("its options need ", sizeof(options), " bytes, got ", bytes.size());
  }
  std::memcpy(&options, bytes.data(), sizeof(options));
  NNHAL_ASSIGN_OR_RETURN(const Dimensions filter, node.FixedShape(1, 4));
  Sizes shape = node.InputShape(0);
  if (shape.size() != 4) return InvalidArgument("the input must have rank 4");
  for (const int axis : {1, 2}) {
    const int64_t stride = axis == 1 ? options.stride_height : options.stride_width;
    const int64_t usual = options.padding == PaddingScheme::kSame ? 0 : filter[axis] - stride;
    shape[axis] = TransposedSize(node, axis, shape[axis], stride, usual);
  }
  shape[3] = filter[0];
  const Layer layer = ReadLayer(node, filter[0]);
  return YieldLayer(node, node.Apply(kTransposeConv2d,
                                     {layer.data, layer.weights, layer.bias, node.Vector(shape),
                                      options.padding, options.stride_width, options.stride_height,
                                      Activation::kNone, kChannelsLast},
                                     Shaped(layer.result, shape)));
}

absl::Status Convolution3d(NodeLowering& node) {
  const Options& options = node.options();
  NNHAL_ASSIGN_OR_RETURN(const Dimensions filter, node.FixedShape(1, 5));
  const Layer layer = ReadLayer(node, filter[4]);
  return node.Emit(
      {layer.data, layer.weights, layer.bias, SchemeOf(options),
       node.Vector({options.stride_depth, options.stride_height, options.stride_width}),
       node.Vector({options.dilation_depth, options.dilation_height, options.dilation_width}),
       node.FusedActivation()});
}

// It is the plain convolution of the spread input by the mirrored filter, which is given as
// [depth, height, width, output channels, channels].
absl::Status TransposedConvolution3d(NodeLowering& node) {
  const Options& options = node.options();
  NNHAL_ASSIGN_OR_RETURN(const Dimensions filter, node.FixedShape(1, 5));
  const Sizes input = node.InputShape(2);
  const Sizes output = node.Elements(node.Input(0));
  if (input.size() != 5 || output.size() != 5)
    return InvalidArgument("the input and the output need rank 5");
  const Dimensions strides = {options.stride_depth, options.stride_height, options.stride_width};
  const Dimensions dilations = {options.dilation_depth, options.dilation_height,
                                options.dilation_width};
  Layer layer = ReadLayer(node, filter[3], {.data = 2, .bias = 3});
  std::vector<importer::Margins> margins(4);
  for (int i = 0; i < 3; ++i) {
    const int64_t reach = (filter[i] - 1) * dilations[i];
    if (std::min(strides[i], dilations[i]) < 1 || reach >= kMaxDimension) {
      return InvalidArgument("the stride or dilation of axis ", i + 1, " is out of range");
    }
    // What the windows cover beyond the output is cut off, half of it in front.
    const Size covered =
        node.Combine(kAdd, node.Combine(kMul, input[i + 1], strides[i]), reach + 1 - strides[i]);
    const Size excess = node.Combine(kSub, covered, output[i + 1]);
    const Size in_front = node.Combine(kDiv, node.Combine(kMaximum, excess, 0), 2);
    margins[i + 1] = {node.Combine(kSub, reach, in_front),
                      node.Combine(kSub, reach, node.Combine(kSub, excess, in_front)), strides[i]};
    layer.weights = node.Apply(kReverse, {layer.weights, node.Vector({i})});
  }
  layer.data = importer::AddMargins(node, layer.data, node.Scalar(layer.data, 0), margins);
  return node.Emit({layer.data, node.Transpose(layer.weights, {0, 1, 2, 4, 3}), layer.bias,
                    PaddingScheme::kValid, node.Vector({1, 1, 1}),
                    node.Vector({dilations.begin(), dilations.end()}), node.FusedActivation()});
}

// Gives one row for each `depth` elements of the data. The weights are [units, depth].
OperandId MultiplyRows(NodeLowering& node, const Layer& layer, int64_t units, int64_t depth) {
  const OperandInfo weights = node.Info(layer.weights);
  if (weights.channels() == nullptr) {
    const int rank = node.Info(layer.data).rank();
    const OperandId rows =
        rank >= 2 && rank <= 4 ? layer.data : node.Reshape(layer.data, {-1, depth});
    return node.Apply(kFullyConnected, {rows, layer.weights, layer.bias, node.FusedActivation()},
                      layer.result.WithShape({0, units}));
  }
  // Only a convolution takes a scale per channel.
  const OperandId filter = node.builder().SharedConstant(weights.WithShape({units, 1, 1, depth}),
                                                         node.builder(), layer.weights);
  return node.Apply(kConv2d,
                    {node.Reshape(layer.data, {-1, 1, 1, depth}), filter, layer.bias,
                     PaddingScheme::kValid, 1, 1, node.FusedActivation()},
                    layer.result);
}

// They are stored with a sign, in blocks of 4 by 16.
OperandId UnshuffledWeights(NodeLowering& node, const Dimensions& matrix) {
  const OperandId stored = node.Input(1);
  const OperandInfo info = node.Info(stored);
  if (info.type != spec::kQU8 || node.OutputTensor().type != TensorType::kInt16) {
    return node.Fail(InvalidArgument("shuffled weights must be uint8, and their result int16"));
  }
  OperandId x = node.Reinterpret(stored, Int8Tensor({}, info.scale, 0));
  x = node.Transpose(node.Reshape(x, {matrix[0] / 4, matrix[1] / 16, 4, 16}), {0, 2, 1, 3});
  return node.Convert(node.Reshape(x, {matrix[0], matrix[1]}), Float32Tensor({}));
}

// Empty weights leave only the bias. NNAPI's layer takes none.
absl::Status FullyConnectedByNothing(NodeLowering& node) {
  const Sizes matrix = node.InputShape(1);
  Sizes shape = node.InputShape(0);
  if (matrix.size() != 2 || shape.empty()) return InvalidArgument("the weights must have rank 2");
  if (!node.options().keep_dimensions) shape = {node.Product(shape, 0, shape.size() - 1), 0};
  shape.back() = matrix[0];
  const OperandId bias =
      node.HasInput(2) ? node.RealInput(2) : node.Constant(Float32Tensor({}), {0});
  const auto [lowest, highest] = RealRange(node.FusedActivation());
  return node.YieldNumber(node.BroadcastTo(Clamp(node, bias, lowest, highest), shape));
}

// With shuffled weights it has a second output, which is only room for LiteRT's kernel.
absl::Status FullyConnected(NodeLowering& node) {
  const bool is_shuffled = node.options().weights_format == WeightsFormat::kShuffled;
  if (const size_t count = is_shuffled ? 2 : 1; node.output_count() != count) {
    return InvalidArgument("needs ", Counted(count, "output"), ", got ", node.output_count());
  }
  if (node.IsEmpty(node.Input(1))) return FullyConnectedByNothing(node);
  NNHAL_ASSIGN_OR_RETURN(const Dimensions matrix, node.FixedShape(1, 2));
  Sizes shape = {-1, matrix[0]};
  if (node.options().keep_dimensions) {
    shape = node.InputShape(0);
    if (shape.empty()) return InvalidArgument("the input cannot be a scalar");
    shape.back() = matrix[0];
  }
  if (node.options().quant_spec) {
    NNHAL_ASSIGN_OR_RETURN(const OperandId rows, MultiplyBySpec(node, matrix[0], matrix[1]));
    return node.Yield(node.Reshape(rows, shape));
  }
  Layer layer = ReadLayer(node, matrix[0]);
  if (is_shuffled) layer.weights = UnshuffledWeights(node, matrix);
  const OperandId rows = MultiplyRows(node, layer, matrix[0], matrix[1]);
  const bool has_its_shape = shape.size() == 2 && node.Info(rows).rank() == 2;
  return YieldLayer(node, has_its_shape ? rows : node.Reshape(rows, shape));
}

// One matrix of constants is a layer, whose weights a device can pack.
absl::Status MultiplyByWeights(NodeLowering& node, Sizes shape) {
  NNHAL_ASSIGN_OR_RETURN(Dimensions matrix, node.FixedShape(1, 2));
  if (!node.options().transpose_b) std::swap(matrix[0], matrix[1]);
  if (shape.back().known() && !shape.back().Is(matrix[1])) {
    return InvalidArgument("rows of shape ", ShapeText(Declared(shape).dimensions), " need ",
                           matrix[1], " elements");
  }
  Layer layer = ReadLayer(node, matrix[0]);
  if (!node.options().transpose_b) layer.weights = node.Transpose(layer.weights, {1, 0});
  shape.back() = matrix[0];
  return YieldLayer(node, node.Reshape(MultiplyRows(node, layer, matrix[0], matrix[1]), shape));
}

absl::Status MultiplyMatrices(NodeLowering& node) {
  const Options& options = node.options();
  if (!node.InputHasRank(0) || !node.InputHasRank(1)) {
    const Emitter::Inputs inputs = {node.NumberInput(0), node.NumberInput(1), options.transpose_a,
                                    options.transpose_b};
    return YieldLayer(node, node.Apply(built_in::General(kBatchMatmul), inputs));
  }
  const Sizes a = node.InputShape(0);
  const Sizes b = node.InputShape(1);
  if (a.size() < 2 || b.size() < 2) return InvalidArgument("both inputs need a rank of 2 or more");
  const OperandInfo first = node.Encoding(node.Input(0));
  const OperandInfo second = node.Encoding(node.Input(1));
  const OperandInfo output = node.OutputInfo();
  const bool is_integer = output.type == spec::kI32;
  if (b.size() == 2 && node.IsConstant(node.Input(1)) && !options.transpose_a &&
      !IsPlainInteger(output.type) && !node.IsEmpty(node.Input(1)) &&
      (second.channels() == nullptr || !Is8Bit(first))) {
    return MultiplyByWeights(node, a);
  }
  OperandInfo result = output;
  Sizes shape = node.Broadcast({a.begin(), a.end() - 2}, {b.begin(), b.end() - 2});
  const auto operand = [&](size_t i) {
    OperandId x = is_integer ? node.IntegerInput(i) : node.Input(i);
    const OperandInfo info = node.Info(x);
    if (is_integer && info.element_size() == 1) {  // Sums of products, with the scales left out.
      x = node.Convert(node.Reinterpret(x, Int8Tensor({}, 1, info.zero_point)), output);
    } else if (first.type != second.type || first.type != output.type) {
      x = node.Number(x);
      result = node.Encoding(x);
    }
    return x;
  };
  const Emitter::Inputs inputs = {operand(0), operand(1), options.transpose_a, options.transpose_b};
  // NNAPI's does not broadcast.
  const bool has_equal_batches =
      std::equal(a.begin(), a.end() - 2, b.begin(), b.end() - 2,
                 [](const Size& x, const Size& y) { return x.known() && x.value == y.value; });
  shape.insert(shape.end(),
               {a.end()[options.transpose_a ? -1 : -2], b.end()[options.transpose_b ? -2 : -1]});
  return YieldLayer(
      node, node.Apply(has_equal_batches ? kBatchMatmul : built_in::General(kBatchMatmul), inputs,
                       Shaped(result, shape)));
}

absl::Status Pooling(NodeLowering& node) {
  const Options& options = node.options();
  return node.Emit({node.Input(0), SchemeOf(options), options.stride_width, options.stride_height,
                    options.window_width, options.window_height, node.FusedActivation()});
}

OperandId Resample(NodeLowering& node, OperandId image, const Size& height, const Size& width,
                   const OperandInfo& encoding) {
  Dimensions shape = node.Info(image).dimensions;
  shape.resize(4);
  return node.Apply(node.counterpart(),
                    {image, node.Parameter(width), node.Parameter(height), kChannelsLast,
                     node.options().align_corners, node.options().half_pixel_centers},
                    encoding.WithShape({shape[0], 0, 0, shape[3]}));
}

// Which of `before` rows or columns is the nearest to each of `after`, as floats.
OperandId NearestNumbers(NodeLowering& node, const Size& before, const Size& after) {
  if (!node.options().align_corners || !node.options().half_pixel_centers) {
    const OperandId numbers = node.Reshape(node.Iota(before, spec::kF32), {1, -1, 1, 1});
    return node.Reshape(Resample(node, numbers, after, 1, Float32Tensor({})), {after});
  }
  // NNAPI refuses both options at once. LiteRT then scales the centers as it would the corners.
  const auto real = [&](const Size& size) {
    return node.Convert(node.Vector({size}), Float32Tensor({}));
  };
  const Size trim = node.Choose(kGreater, after, 1, 1, 0);
  const OperandId span = real(node.Combine(kSub, before, trim));
  const OperandId step = node.Binary(kDiv, span, real(node.Combine(kSub, after, trim)));
  const OperandId half = node.Scalar(step, 0.5);
  const OperandId centers = node.Binary(kAdd, node.Iota(after, spec::kF32), half);
  const OperandId nearest =
      node.Apply(kFloor, {node.Binary(kAdd, node.Binary(kMul, centers, step), half)});
  return node.Binary(kMinimum, nearest, real(node.Combine(kSub, before, 1)));
}

// For a form that NNAPI lacks, it gathers the nearest rows and columns.
absl::Status Resize(NodeLowering& node) {
  const Sizes size = node.Elements(node.Input(1));
  if (size.size() != 2) return InvalidArgument("the size needs 2 values, got ", size.size());
  OperandId x = node.Input(0);
  const OperandType type = node.Info(x).type;
  const bool is_lacking = type == spec::kB8 || (IsPlainInteger(type) && ElementSize(type) > 2) ||
                          (node.options().align_corners && node.options().half_pixel_centers);
  if (node.counterpart() != kResizeNearestNeighbor || !is_lacking) {
    return node.Yield(Resample(node, x, size[0], size[1], node.OutputInfo()));
  }
  const Sizes shape = node.Shape(x);
  if (shape.size() != 4) return InvalidArgument("the input must have rank 4");
  for (const int axis : {1, 2}) {
    const OperandId nearest = NearestNumbers(node, shape[axis], size[axis - 1]);
    x = node.Gather(x, axis, node.Convert(nearest, Int32Tensor({})));
  }
  return node.Yield(x);
}

// Only the rows that are picked are dequantized. With one scale that is spelled out. With more, a
// driver does it in place of the DEQUANTIZE of a whole matrix.
absl::Status LookUpEmbedding(NodeLowering& node) {
  const OperandId ids = node.Input(0);
  OperandId table = node.Input(1);
  if (node.Info(table).channels() != nullptr) table = node.Number(table);
  const OperandInfo info = node.Encoding(table);
  if (IsBuiltIn(info.type) || info.type == spec::kB8) {
    return node.YieldNumber(node.Gather(table, 0, ids));
  }
  if (!node.NoteOn(table).expanded_from || node.Rank(table) <= 2) {
    return node.YieldNumber(node.Apply(kEmbeddingLookup, {ids, table}, info));
  }
  Sizes shape = node.Shape(table);
  const OperandId matrix = node.Reshape(table, {std::exchange(shape[0], -1), -1});
  return node.YieldNumber(node.Reshape(node.Apply(kEmbeddingLookup, {ids, matrix}, info), shape));
}

// For values of a type that NNAPI lacks, it looks up their places.
absl::Status LookUpKeys(NodeLowering& node) {
  const OperandId values = node.Input(2);
  const Sizes shape = node.Shape(values);
  if (shape.empty()) return InvalidArgument("the values cannot be a scalar");
  const OperandType type = node.Info(values).type;
  const bool by_place = type != spec::kF32 && type != spec::kI32 && !IsQuantized(type);
  const bool is_vector = by_place || shape.size() == 1;
  OperandId table = by_place ? node.Iota(shape[0]) : values;
  if (is_vector) table = node.Reshape(table, {-1, 1});
  const std::vector<OperandId> results =
      node.ApplyMany(kHashtableLookup, {node.Input(0), node.Input(1), table},
                     {node.Encoding(table), Uint8Tensor({}, 1, 0)});
  OperandId found = is_vector ? node.Reshape(results[0], {-1}) : results[0];
  if (by_place) {
    Sizes column(shape.size(), 1);
    column[0] = -1;
    const OperandId hits = node.Reshape(node.Convert(results[1], BoolTensor({})), column);
    found = node.Select(hits, node.Gather(values, 0, found), node.Scalar(values, 0));
  }
  NNHAL_RETURN_IF_ERROR(node.Yield(found));
  return node.Yield(results[1], 1);
}

absl::Status Project(NodeLowering& node) {
  constexpr int32_t kSparse = 1;
  const int32_t type = node.options().projection_type;
  return node.Emit({node.Input(0), node.Input(1),
                    node.HasInput(2) ? node.Input(2) : node.builder().Omitted(Float32Tensor({})),
                    type == kSparse ? static_cast<int32_t>(LshProjectionType::kSparse) : type});
}

constexpr OperatorRule kRules[] = {
    {"AVERAGE_POOL_2D", kAveragePool2d, Pooling},
    {"BATCH_MATMUL", kBatchMatmul, MultiplyMatrices, 2},
    {"CONV_2D", kConv2d, Convolution, 2, 1},
    {"CONV_3D", built_in::kConv3d, Convolution3d, 2, 1},
    {"CONV_3D_TRANSPOSE", built_in::kConv3d, TransposedConvolution3d, 3, 1},
    {"Convolution2DTransposeBias", kTransposeConv2d, MediaPipeTransposedConvolution, 3},
    {"DEPTHWISE_CONV_2D", kDepthwiseConv2d, Depthwise, 2, 1},
    {"EMBEDDING_LOOKUP", kEmbeddingLookup, LookUpEmbedding, 2},
    {"FULLY_CONNECTED", kFullyConnected, FullyConnected, 2, 1, kAnyNumber},
    {"HASHTABLE_LOOKUP", kHashtableLookup, LookUpKeys, 3, 0, 2},
    {"L2_POOL_2D", kL2Pool2d, Pooling},
    {"LSH_PROJECTION", kLshProjection, Project, 2, 1},
    {"MAX_POOL_2D", kMaxPool2d, Pooling},
    {"RESIZE_BILINEAR", kResizeBilinear, Resize, 2},
    {"RESIZE_NEAREST_NEIGHBOR", kResizeNearestNeighbor, Resize, 2},
    {"TRANSPOSE_CONV", kTransposeConv2d, TransposedConvolution, 3, 1},
};

}  // namespace

std::span<const OperatorRule> LayerOperators() { return kRules; }

}  // namespace nnhal::tflite
