#include "hal/operations/general/convolution.h"

#include <array>

#include "hal/operations/built_in_types.h"
#include "hal/operations/families.h"
#include "hal/operations/general/quantization_rules.h"

namespace nnhal {
namespace {

using namespace spec;  // NOLINT(google-build-using-namespace)

// T is the image, U the filter and V the bias.
TypeTable ConvolutionTypes() {
  return {{kF32, kF32, kF32},         {kF16, kF16, kF16}, {kQU8, kQU8, kI32},
          {kQU8, kQPerChannel, kI32}, {kQS8, kQS8, kI32}, {kQS8, kQPerChannel, kI32}};
}

constexpr Port kInput = Data("input").Rank(4);
constexpr Port kFilter = Data("filter", kU).Rank(4);
constexpr Port kBias = Data("bias", kV).Rank(1);
constexpr Port kOutput = Data("output").Rank(4);
constexpr Port kDilationWidth = Parameter("dilation_width").Optional();
constexpr Port kDilationHeight = Parameter("dilation_height");

template <int kOutputChannelAxis>
absl::Status CheckFilterAndBias(const Arguments& arguments) {
  const ChannelQuantization* channels = arguments.Input("filter").channels();
  if (channels != nullptr && channels->axis != kOutputChannelAxis) {
    return InvalidArgument("filter must be quantized along axis ", kOutputChannelAxis, ", got ",
                           channels->axis);
  }
  return CheckBiasScale(arguments, "input", "filter", "bias");
}

int64_t InputChannels(const Resolver& resolver) {
  return ImageShape::Of(resolver.Shape("input"), resolver.ReadLayout()).channels;
}

absl::Status ExpectInputChannels(const Resolver& resolver, int64_t channels) {
  if (channels == InputChannels(resolver)) return absl::OkStatus();
  return InvalidArgument("filter of shape ", ShapeText(resolver.Shape("filter")), " needs ",
                         channels, " input channels, got ", InputChannels(resolver));
}

absl::Status ResolveWeightsAndActivation(Resolver& resolver, int64_t output_channels) {
  const Dimensions& filter = resolver.Shape("filter");
  if (ElementCount(filter) == 0) return InvalidArgument("filter is empty: ", ShapeText(filter));
  NNHAL_RETURN_IF_ERROR(resolver.ExpectShape("bias", {output_channels}));
  return resolver.ReadActivation();
}

absl::Status ResolveGroups(Resolver& resolver, int64_t groups, int64_t output_channels,
                           FilterLayout layout) {
  const Dimensions& filter = resolver.Shape("filter");
  NNHAL_RETURN_IF_ERROR(ResolveWeightsAndActivation(resolver, output_channels));
  NNHAL_ASSIGN_OR_RETURN(const Window window,
                         ResolveWindow(resolver, filter[1], filter[2], output_channels));
  resolver.SetParameters(ConvolutionParameters{window, groups, layout});
  return absl::OkStatus();
}

// Only the batch and the pixels may be open.
absl::Status ExpectKnownChannels(const Resolver& resolver) {
  const bool is_open = HasOpenSize(resolver.Shape("filter")) || IsOpen(InputChannels(resolver));
  return is_open ? Unsupported("its channels must be known") : absl::OkStatus();
}

absl::Status ResolveConvolution(Resolver& resolver) {
  NNHAL_RETURN_IF_ERROR(ExpectKnownChannels(resolver));
  const Dimensions& filter = resolver.Shape("filter");
  NNHAL_ASSIGN_OR_RETURN(const int64_t groups, resolver.Positive("groups"));
  NNHAL_RETURN_IF_ERROR(ExpectInputChannels(resolver, filter[3] * groups));
  if (filter[0] % groups != 0) {
    return InvalidArgument("groups must divide the ", filter[0], " output channels, got ", groups);
  }
  return ResolveGroups(resolver, groups, filter[0], FilterLayout::kOutputsFirst);
}

absl::Status ResolveDepthwise(Resolver& resolver) {
  NNHAL_RETURN_IF_ERROR(ExpectKnownChannels(resolver));
  const Dimensions& filter = resolver.Shape("filter");
  NNHAL_ASSIGN_OR_RETURN(const int64_t multiplier, resolver.Positive("depth_multiplier"));
  const int64_t channels = InputChannels(resolver);
  NNHAL_RETURN_IF_ERROR(
      resolver.ExpectShape("filter", {1, filter[1], filter[2], channels * multiplier}),
      "with depth_multiplier ", multiplier);
  return ResolveGroups(resolver, channels, filter[3], FilterLayout::kOutputsLast);
}

absl::Status ResolveTransposeConvolution(Resolver& resolver) {
  NNHAL_RETURN_IF_ERROR(ExpectKnownChannels(resolver));
  const Dimensions& filter = resolver.Shape("filter");
  NNHAL_RETURN_IF_ERROR(ExpectInputChannels(resolver, filter[3]));
  NNHAL_RETURN_IF_ERROR(ResolveWeightsAndActivation(resolver, filter[0]));
  NNHAL_ASSIGN_OR_RETURN(const Window forward,
                         ResolveTransposedWindow(resolver, filter[1], filter[2], filter[0]));
  resolver.SetParameters(TransposeConvolutionParameters{forward});
  return absl::OkStatus();
}

// Each filter element is used once for each output pixel.
double ConvolutionWork(const Resolver& resolver) {
  const ImageShape output =
      ImageShape::Of(resolver.resolution().output_shapes[0], resolver.ReadLayout());
  return static_cast<double>(output.batches * output.height * output.width) *
         static_cast<double>(resolver.Input("filter").element_count());
}

// Each filter element is used once for each input pixel. A long stride adds outputs of bias alone.
double TransposeConvolutionWork(const Resolver& resolver) {
  const int64_t pixels = resolver.Input("input").element_count() / InputChannels(resolver);
  return static_cast<double>(pixels) *
             static_cast<double>(resolver.Input("filter").element_count()) +
         static_cast<double>(ElementCount(resolver.resolution().output_shapes[0]));
}

// Gives the output's size along the axis.
absl::StatusOr<int64_t> PlaceWindow(WindowAxis& axis, int64_t size, PaddingScheme scheme) {
  if (axis.stride < 1 || axis.dilation < 1) {
    return InvalidArgument("strides and dilations must be at least 1, got ",
                           std::min(axis.stride, axis.dilation));
  }
  if (size < 1 || axis.extent() > (scheme == PaddingScheme::kSame ? kMaxDimension : size)) {
    return InvalidArgument("a window of ", axis.extent(), " does not suit an input of ", size);
  }
  if (scheme == PaddingScheme::kValid) return (size - axis.extent()) / axis.stride + 1;
  const int64_t steps = DivideRoundingUp(size, axis.stride);
  const int64_t padding = std::max<int64_t>((steps - 1) * axis.stride + axis.extent() - size, 0);
  axis.pad_before = padding / 2;
  axis.pad_after = padding - axis.pad_before;
  return steps;
}

absl::Status ResolveConv3d(Resolver& resolver) {
  Dimensions shape = resolver.Shape("input");
  const Dimensions& filter = resolver.Shape("filter");
  if (ElementCount(filter) == 0 || filter[3] != shape[4]) {
    return InvalidArgument("filter of shape ", ShapeText(filter), " does not suit an input of ",
                           Counted(shape[4], "channel"));
  }
  NNHAL_RETURN_IF_ERROR(resolver.ExpectShape("bias", {filter[4]}));
  NNHAL_RETURN_IF_ERROR(resolver.ExpectShape("strides", {3}));
  NNHAL_RETURN_IF_ERROR(resolver.ExpectShape("dilations", {3}));
  NNHAL_ASSIGN_OR_RETURN(const int64_t scheme, resolver.IntIn("padding_scheme", 1, 2));
  std::array<WindowAxis, 3> axes;
  for (size_t i = 0; i < axes.size(); ++i) {
    WindowAxis& axis = axes[i];
    axis = {filter[i], resolver.Ints("strides")[i], resolver.Ints("dilations")[i]};
    NNHAL_ASSIGN_OR_RETURN(shape[i + 1],
                           PlaceWindow(axis, shape[i + 1], static_cast<PaddingScheme>(scheme)));
  }
  shape[4] = filter[4];
  const auto image = [](const Dimensions& volume) {
    return ImageShape{volume[0], volume[2], volume[3], volume[4]};
  };
  resolver.SetParameters(ConvolutionParameters{
      .window = {axes[1], axes[2], image(resolver.Shape("input")), image(shape)},
      .filter_layout = FilterLayout::kOutputsLast,
      .depth = axes[0]});
  resolver.SetOutputShape(std::move(shape));
  return resolver.ReadActivation();
}

double Conv3dWork(const Resolver& resolver) {
  const std::span<const int64_t> filter = resolver.Shape("filter");
  return OutputWork(resolver) * static_cast<double>(ElementCount(filter.first(4)));
}

}  // namespace

OperationFamily ConvolutionOperations() {
  return {
      {.type = OperationType::kConv2d,
       .name = "CONV_2D",
       .op = Op::kConvolution,
       .types = ConvolutionTypes(),
       .signatures = WindowSignatures(
           {kInput, kFilter, kBias},
           {kActivation, kLayout.Optional(), kDilationWidth, kDilationHeight}, kOutput),
       .check = CheckFilterAndBias<0>,
       .resolve = ResolveConvolution,
       .work = ConvolutionWork,
       .takes_open_sizes = true},
      {.type = OperationType::kDepthwiseConv2d,
       .name = "DEPTHWISE_CONV_2D",
       .op = Op::kConvolution,
       .types = ConvolutionTypes(),
       .signatures = WindowSignatures({kInput, kFilter, kBias},
                                      {Parameter("depth_multiplier"), kActivation,
                                       kLayout.Optional(), kDilationWidth, kDilationHeight},
                                      kOutput),
       .check = CheckFilterAndBias<3>,
       .resolve = ResolveDepthwise,
       .work = ConvolutionWork,
       .takes_open_sizes = true},
      {.type = OperationType::kGroupedConv2d,
       .name = "GROUPED_CONV_2D",
       .op = Op::kConvolution,
       .types = ConvolutionTypes(),
       .signatures = WindowSignatures({kInput, kFilter, kBias},
                                      {Parameter("groups"), kActivation, kLayout}, kOutput),
       .check = CheckFilterAndBias<0>,
       .resolve = ResolveConvolution,
       .work = ConvolutionWork,
       .takes_open_sizes = true},
      {.type = OperationType::kTransposeConv2d,
       .name = "TRANSPOSE_CONV_2D",
       .op = Op::kTransposedConvolution,
       .types = ConvolutionTypes(),
       .signatures = WindowSignatures({kInput, kFilter, kBias}, {kActivation, kLayout}, kOutput,
                                      {Parameter("output_shape", kI32).Rank(1).TakesOpenValues()}),
       .check = CheckFilterAndBias<0>,
       .resolve = ResolveTransposeConvolution,
       .work = TransposeConvolutionWork,
       .takes_open_sizes = true},
      {.type = built_in::kConv3d,
       .name = "CONV_3D",
       .op = Op::kConvolution,
       .types = Floats(),
       .signatures = {{{Data("input").Rank(5), Data("filter").Rank(5), Data("bias").Rank(1),
                        Parameter("padding_scheme"), Parameter("strides", kI32).Rank(1),
                        Parameter("dilations", kI32).Rank(1), kActivation},
                       {Data("output").Rank(5)}}},
       .resolve = ResolveConv3d,
       .work = Conv3dWork},
  };
}

}  // namespace nnhal
