// Conv and ConvTranspose. Every form is brought down to NNAPI's layers over two spatial axes, or to
// a product if those lack its type.
#include <algorithm>
#include <utility>

#include "client/import/common/margins.h"
#include "client/import/common/weights.h"
#include "client/import/onnx/operators/images/layers.h"
#include "client/import/onnx/operators/images/window.h"
#include "client/import/onnx/operators/math/activations.h"
#include "client/import/onnx/operators/math/real.h"

namespace nnhal::onnx {
namespace {

using enum OperationType;
using importer::TransposeWeights;

bool SuitsNnapi(const OperandInfo& data) {
  return data.type == spec::kF32 || data.type == spec::kF16 || IsQuantized(data.type);
}

// The real number 0, for the padding of `x`.
OperandId ZeroOf(Emitter& to, OperandId x) { return to.Scalar(x, to.Info(x).zero_point); }

// NNAPI's layer `type`, over one spatial axis or two. `order` leads to its layout of the weights,
// and `rest` has its parameters after the strides.
OperandId ApplyLayer(Emitter& to, OperationType type, Layer layer, const Size& outputs,
                     const Dimensions& order, const Slides& slides, const Emitter::Inputs& rest) {
  if (slides.size() == 1) {
    layer.data = AddHeight(to, layer.data);
    layer.weights = importer::InsertWeightAxis(to, layer.weights, kFirstSpatialAxis);
  }
  const OperandInfo data = to.Encoding(layer.data);
  if (!layer.bias) {
    const OperandInfo bias =
        IsQuantized(data.type) ? Int32Tensor({}, data.scale * to.Info(layer.weights).scale) : data;
    layer.bias = outputs.value ? to.Constant(bias.WithShape({*outputs.value}), {0})
                               : to.BroadcastTo(to.Constant(bias, {0}), {outputs});
  }
  Emitter::Inputs inputs = NnapiWindow(to, slides);
  inputs.insert(inputs.begin(),
                {layer.data, TransposeWeights(to, layer.weights, order), *layer.bias});
  inputs.insert(inputs.end(), rest.begin(), rest.end());
  const OperandId result = to.Apply(
      type, inputs, layer.result.value_or(data).WithShape({0, outputs.value.value_or(0), 0, 0}));
  return slides.size() == 1 ? DropHeight(to, result) : result;
}

OperandId ApplyConvolution(Emitter& to, const Layer& layer, const Sizes& weights, int64_t groups,
                           const Slides& slides) {
  Emitter::Inputs rest = {Activation::kNone, kChannelsFirst};
  const Size dilations[] = {slides.back().dilation, VerticalOf(slides).dilation};
  if (!dilations[0].Is(1) || !dilations[1].Is(1)) {
    rest.insert(rest.end(), {to.Parameter(dilations[0]), to.Parameter(dilations[1])});
  }
  if (groups > 1 && weights[1].Is(1)) {
    rest.insert(rest.begin(), to.Parameter(Length(to, weights[0]) / groups));
    return ApplyLayer(to, kDepthwiseConv2d, layer, weights[0], {1, 2, 3, 0}, slides, rest);
  }
  if (groups > 1) rest.insert(rest.begin(), to.Parameter(groups));
  return ApplyLayer(to, groups > 1 ? kGroupedConv2d : kConv2d, layer, weights[0], {0, 2, 3, 1},
                    slides, rest);
}

// It takes the first spatial axis away until an operation fits. The windows along that axis become
// batches, and their taps become channels.
OperandId ConvolveAlong(Emitter& to, Layer layer, int64_t groups, const Slides& slides) {
  if (slides.empty()) return MultiplyGroups(to, layer, groups);
  Sizes weights = to.Shape(layer.weights);
  if (!to.status().ok()) return {};
  if (slides.size() <= 2 && SuitsNnapi(to.Info(layer.data))) {
    return ApplyConvolution(to, layer, weights, groups, slides);
  }
  const Sizes data = to.Shape(layer.data);
  if (!to.status().ok()) return {};
  const PaddedSlide& slide = slides[0];
  const Size length = slide.Padded(to, data[2]);
  const Size count = slide.Count(to, length);
  const OperandId padded = PadImage(to, layer.data, ZeroOf(to, layer.data), {slide});
  const OperandId taps = to.Gather(padded, kFirstSpatialAxis, slide.Positions(to, length));
  layer.data = to.Reshape(MoveAxis(to, taps, 2, 1),
                          Joined({Length(to, data[0]) * count, Length(to, data[1]) * slide.size},
                                 {data.begin() + 3, data.end()}));
  weights[1] = Length(to, weights[1]) * slide.size;
  weights.erase(weights.begin() + kFirstSpatialAxis);
  layer.weights = to.Reshape(layer.weights, weights);
  const OperandId result = ConvolveAlong(to, layer, groups, {slides.begin() + 1, slides.end()});
  const Sizes shape = Joined({data[0], count, weights[0]}, SpatialSizes(to.Shape(result)));
  return MoveAxis(to, to.Reshape(result, shape), 1, 2);
}

// It is the plain convolution of the spread input by the mirrored weights.
OperandId ConvolveSpread(Emitter& to, Layer layer, const Sizes& weights, int64_t groups,
                         Slides slides) {
  std::vector<importer::Margins> margins(kFirstSpatialAxis);
  margins.reserve(weights.size());
  for (PaddedSlide& slide : slides) {
    const Length reach = slide.Extent(to) - 1;
    margins.push_back({reach - slide.before, reach - slide.after, slide.stride});
    slide = {{.size = slide.size, .dilation = slide.dilation}};
  }
  layer.data = importer::AddMargins(to, layer.data, ZeroOf(to, layer.data), margins);
  const Size inputs = Length(to, weights[0]) / groups;
  const Size taps = to.Product(weights, kFirstSpatialAxis, weights.size());
  OperandId mirrored = to.Reshape(layer.weights, {groups, inputs, weights[1], taps});
  mirrored = to.Apply(kReverse, {TransposeWeights(to, mirrored, {0, 2, 1, 3}), to.Vector({3})});
  layer.weights = to.Reshape(
      mirrored, Joined({Length(to, weights[1]) * groups, inputs}, SpatialSizes(weights)));
  return ConvolveAlong(to, layer, groups, slides);
}

// Here padding is what is cut off the output. It is negative where the output has further
// elements, which get only the bias.
absl::StatusOr<Slides> ReadTransposedSlides(NodeLowering& node, const Sizes& data,
                                            const Sizes& kernel) {
  NNHAL_ASSIGN_OR_RETURN(Slides slides, ReadSlides(node, kernel));
  const size_t axes = slides.size();
  NNHAL_ASSIGN_OR_RETURN(const Dimensions added, ReadSizeList(node, "output_padding", axes, 0));
  // Old exporters give the batches and the channels too.
  const size_t stated = node.Has("output_shape") ? node.Ints("output_shape").size() : 0;
  NNHAL_ASSIGN_OR_RETURN(
      const Dimensions output,
      ReadSizeList(node, "output_shape", stated == data.size() ? stated : axes, 1));
  const AutoPad mode = ReadAutoPad(node);
  for (size_t i = 0; i < axes; ++i) {
    PaddedSlide& slide = slides[i];
    if (stated > 0 || mode == AutoPad::kSameUpper || mode == AutoPad::kSameLower) {
      Length total = slide.Extent(node) + added[i] - slide.stride;
      if (stated > 0) {
        total = total + Length(node, data[kFirstSpatialAxis + i]) * slide.stride -
                output[stated - axes + i];
      }
      const Length cut = total.AtLeast(0);
      slide.before = mode == AutoPad::kSameUpper ? cut / 2 : cut - cut / 2;
      slide.after = total - slide.before;
    }
    slide.after = Length(node, slide.after) - added[i];
  }
  return slides;
}

// What both directions read.
struct Convolution {
  Sizes data;
  Sizes weights;
  Sizes kernel;
  int64_t groups = 1;
};

// The groups divide the first axis of the weights.
absl::StatusOr<Convolution> ReadConvolution(NodeLowering& node, const Layer& layer) {
  Convolution read = {node.Shape(layer.data), node.Shape(layer.weights), {}, node.Int("group", 1)};
  NNHAL_RETURN_IF_ERROR(node.status());
  if (read.data.size() <= kFirstSpatialAxis || read.weights.size() != read.data.size()) {
    return InvalidArgument("the input and the weights need one rank of 3 or more, got ",
                           read.data.size(), " and ", read.weights.size());
  }
  if (read.groups < 1 || read.groups > kMaxDimension ||
      read.weights[0].value.value_or(0) % read.groups != 0) {
    return InvalidArgument("weights of shape ", ShapeText(Declared(read.weights).dimensions),
                           " cannot form ", Counted(read.groups, "group"));
  }
  NNHAL_ASSIGN_OR_RETURN(read.kernel, ReadKernelShapeOf(node, read.weights));
  return read;
}

// Inputs 0 to 2. No layer takes bfloat16, so that is computed in float32.
template <Result (*kConvolve)(NodeLowering&, Layer)>
Result OfInputs(NodeLowering& node) {
  NNHAL_RETURN_IF_ERROR(ExpectFloats(node, 0));
  const OperandInfo type = node.Encoding(node.Input(0));
  const auto input = [&](size_t i) {
    return type.type == spec::kTensorBfloat16 ? RealInput(node, i).Widened().id() : node.Input(i);
  };
  Layer layer = {input(0), input(1)};
  if (node.HasInput(2)) layer.bias = input(2);
  NNHAL_ASSIGN_OR_RETURN(const OperandId result, kConvolve(node, layer));
  return node.Convert(result, type);
}

// ONNX Runtime's optimizer makes it of a Conv, an Add and an activation.
Result FusedConv(NodeLowering& node) {
  NNHAL_ASSIGN_OR_RETURN(const OperandId sums, OfInputs<Convolve>(node));
  const Real x(node, node.HasInput(3) ? node.Binary(kAdd, sums, node.Input(3)) : sums);
  if (!node.Has("activation")) return x.id();
  const std::string_view name =
      node.Choice("activation", {"Relu", "Tanh", "Sigmoid", "LeakyRelu", "Clip", "HardSigmoid"});
  if (name == "Relu") return node.Apply(kRelu, {x.id()});
  if (name == "Tanh") return Tanh(x).id();
  if (name == "Sigmoid") return Logistic(x).id();
  const std::vector<float> given = node.Floats("activation_params");
  if (const int64_t count = name == "LeakyRelu" ? 1 : 2; std::ssize(given) != count) {
    return InvalidArgument("activation_params needs ", Counted(count, "value"), " for ", name,
                           ", got ", given.size());
  }
  if (name == "LeakyRelu") return LeakyRelu(x, given[0]).id();
  if (name == "HardSigmoid") return HardSigmoid(x, given[0], given[1]).id();
  return Clip(x, given[0], given[1]).id();
}

constexpr OperatorRule kRules[] = {
    {"Conv", OfInputs<Convolve>, 2, 1, "auto_pad dilations group kernel_shape pads strides"},
    {"ConvTranspose", OfInputs<ConvolveTransposed>, 2, 1,
     "auto_pad dilations group kernel_shape output_padding output_shape pads strides"},
    {"com.microsoft.FusedConv", FusedConv, 2, 2,
     "activation activation_params auto_pad dilations group kernel_shape pads strides"},
};

}  // namespace

Result Convolve(NodeLowering& node, Layer layer) {
  NNHAL_ASSIGN_OR_RETURN(const Convolution read, ReadConvolution(node, layer));
  NNHAL_ASSIGN_OR_RETURN(const Slides slides, ReadSlidesOver(node, read.data, read.kernel));
  return ConvolveAlong(node, std::move(layer), read.groups, slides);
}

Result ConvolveTransposed(NodeLowering& node, Layer layer) {
  NNHAL_ASSIGN_OR_RETURN(const Convolution read, ReadConvolution(node, layer));
  NNHAL_ASSIGN_OR_RETURN(const Slides slides, ReadTransposedSlides(node, read.data, read.kernel));
  const auto is_plain = [](const PaddedSlide& slide) {
    return slide.dilation.Is(1) && slide.after.value.value_or(-1) >= 0;
  };
  if (read.groups > 1 || slides.size() > 2 || !SuitsNnapi(node.Info(layer.data)) ||
      !std::ranges::all_of(slides, is_plain)) {
    return ConvolveSpread(node, std::move(layer), read.weights, read.groups, slides);
  }
  return ApplyLayer(node, kTransposeConv2d, std::move(layer), read.weights[1], {1, 2, 3, 0}, slides,
                    {Activation::kNone, kChannelsFirst});
}

OperandId MultiplyGroups(Emitter& to, const Layer& layer, int64_t groups) {
  const Sizes data = to.Shape(layer.data);
  const Sizes weights = to.Shape(layer.weights);
  if (!to.status().ok()) return {};
  const Size outputs = Length(to, weights[0]) / groups;
  const OperandId rows = MoveAxis(to, to.Reshape(layer.data, {data[0], groups, weights[1]}), 1, 0);
  const OperandId matrices = to.Reshape(layer.weights, {groups, outputs, weights[1]});
  OperandId result = to.Apply(kBatchMatmul, {rows, matrices, false, /*transpose_b=*/true},
                              Shaped(to.Encoding(rows), {groups, data[0], outputs}));
  result = to.Reshape(MoveAxis(to, result, 0, 1), {data[0], weights[0]});
  return layer.bias ? to.Binary(kAdd, result, to.Reshape(*layer.bias, {weights[0]})) : result;
}

std::span<const OperatorRule> ConvolutionRules() { return kRules; }

}  // namespace nnhal::onnx
