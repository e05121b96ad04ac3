#include "hal/operations/general/convolution.h"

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

absl::Status ResolveGroups(Resolver& resolver, int64_t groups, int64_t output_channels) {
  const Dimensions& filter = resolver.Shape("filter");
  NNHAL_RETURN_IF_ERROR(ResolveWeightsAndActivation(resolver, output_channels));
  NNHAL_ASSIGN_OR_RETURN(const Window window,
                         ResolveWindow(resolver, filter[1], filter[2], output_channels));
  resolver.SetParameters(ConvolutionParameters{window, groups});
  return absl::OkStatus();
}

absl::Status ResolveConvolution(Resolver& resolver) {
  const Dimensions& filter = resolver.Shape("filter");
  NNHAL_ASSIGN_OR_RETURN(const int64_t groups, resolver.Positive("groups"));
  NNHAL_RETURN_IF_ERROR(ExpectInputChannels(resolver, filter[3] * groups));
  if (filter[0] % groups != 0) {
    return InvalidArgument("groups must divide the ", filter[0], " output channels, got ", groups);
  }
  return ResolveGroups(resolver, groups, filter[0]);
}

absl::Status ResolveDepthwise(Resolver& resolver) {
  const Dimensions& filter = resolver.Shape("filter");
  NNHAL_ASSIGN_OR_RETURN(const int64_t multiplier, resolver.Positive("depth_multiplier"));
  const int64_t channels = InputChannels(resolver);
  NNHAL_RETURN_IF_ERROR(
      resolver.ExpectShape("filter", {1, filter[1], filter[2], channels * multiplier}),
      "with depth_multiplier ", multiplier);
  return ResolveGroups(resolver, channels, filter[3]);
}

absl::Status ResolveTransposeConvolution(Resolver& resolver) {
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

}  // namespace

OperationFamily ConvolutionOperations() {
  return {
      {.type = OperationType::kConv2d,
       .name = "CONV_2D",
       .types = ConvolutionTypes(),
       .signatures = WindowSignatures(
           {kInput, kFilter, kBias},
           {kActivation, kLayout.Optional(), kDilationWidth, kDilationHeight}, kOutput),
       .check = CheckFilterAndBias<0>,
       .resolve = ResolveConvolution,
       .work = ConvolutionWork},
      {.type = OperationType::kDepthwiseConv2d,
       .name = "DEPTHWISE_CONV_2D",
       .types = ConvolutionTypes(),
       .signatures = WindowSignatures({kInput, kFilter, kBias},
                                      {Parameter("depth_multiplier"), kActivation,
                                       kLayout.Optional(), kDilationWidth, kDilationHeight},
                                      kOutput),
       .check = CheckFilterAndBias<3>,
       .resolve = ResolveDepthwise,
       .work = ConvolutionWork},
      {.type = OperationType::kGroupedConv2d,
       .name = "GROUPED_CONV_2D",
       .types = ConvolutionTypes(),
       .signatures = WindowSignatures({kInput, kFilter, kBias},
                                      {Parameter("groups"), kActivation, kLayout}, kOutput),
       .check = CheckFilterAndBias<0>,
       .resolve = ResolveConvolution,
       .work = ConvolutionWork},
      {.type = OperationType::kTransposeConv2d,
       .name = "TRANSPOSE_CONV_2D",
       .types = ConvolutionTypes(),
       .signatures = WindowSignatures({kInput, kFilter, kBias}, {kActivation, kLayout}, kOutput,
                                      {Parameter("output_shape", kI32).Rank(1)}),
       .check = CheckFilterAndBias<0>,
       .resolve = ResolveTransposeConvolution,
       .work = TransposeConvolutionWork},
  };
}

}  // namespace nnhal
