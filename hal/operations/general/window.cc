#include "hal/operations/general/window.h"

#include <string_view>

namespace nnhal {
namespace {

struct AxisNames {
  std::string_view axis;
  std::string_view stride;
  std::string_view dilation;
  std::string_view pad_before;
  std::string_view pad_after;
};
constexpr AxisNames kY = {"height", "stride_height", "dilation_height", "pad_top", "pad_bottom"};
constexpr AxisNames kX = {"width", "stride_width", "dilation_width", "pad_left", "pad_right"};

void PadSame(SizeTable& sizes, int64_t input_size, WindowAxis& axis) {
  if (IsOpen(input_size) && axis.extent() < axis.stride && axis.extent() > 1) {
    // Whether there is any padding depends on the size.
    axis.pad_before = sizes.Opaque();
    axis.pad_after = sizes.Opaque();
    return;
  }
  const int64_t last = sizes.Offset(input_size, -1);
  const int64_t last_start = sizes.Multiply(sizes.Divide(last, axis.stride), axis.stride);
  const int64_t covered = sizes.Offset(last_start, axis.extent());
  const int64_t padding = axis.extent() == 1 ? 0 : sizes.Excess(covered, input_size);
  axis.pad_before = sizes.Divide(padding, 2);
  axis.pad_after = sizes.Excess(padding, axis.pad_before);
}

// Each operation has already refused an empty window, in its own terms.
absl::StatusOr<WindowAxis> ResolveAxis(const Resolver& resolver, const AxisNames& names,
                                       int64_t size, int64_t input_size) {
  if (input_size == 0) return InvalidArgument("the input's ", names.axis, " must be above 0");
  WindowAxis axis = {.size = size};
  NNHAL_ASSIGN_OR_RETURN(axis.stride, resolver.Positive(names.stride));
  NNHAL_ASSIGN_OR_RETURN(axis.dilation, resolver.Positive(names.dilation));
  NNHAL_ASSIGN_OR_RETURN(axis.pad_before, resolver.IntIn(names.pad_before, 0, INT32_MAX));
  NNHAL_ASSIGN_OR_RETURN(axis.pad_after, resolver.IntIn(names.pad_after, 0, INT32_MAX));
  if (axis.extent() > kMaxDimension) {
    return InvalidArgument("the window's dilated ", names.axis, " is too large: ", axis.extent());
  }
  // Scheme 0 is the HAL's "none", which pads as little as VALID does.
  NNHAL_ASSIGN_OR_RETURN(const int64_t scheme, resolver.IntIn("padding_scheme", 0, 2));
  if (static_cast<PaddingScheme>(scheme) == PaddingScheme::kSame) {
    PadSame(resolver.sizes(), input_size, axis);
  }
  if (IsOpen(input_size)) return axis;
  if (const int64_t padded = axis.pad_before + input_size + axis.pad_after;
      axis.extent() > padded) {
    return InvalidArgument("the window's ", names.axis, " of ", axis.extent(),
                           " is above the padded input's ", padded);
  }
  return axis;
}

int64_t OutputSize(SizeTable& sizes, const WindowAxis& axis, int64_t input_size) {
  const int64_t padded = sizes.Add(sizes.Add(axis.pad_before, axis.pad_after), input_size);
  return sizes.Offset(sizes.Divide(sizes.Offset(padded, -axis.extent()), axis.stride), 1);
}

// The smallest size of a transposed operation's output, given its explicit padding.
absl::StatusOr<int64_t> TransposedSize(const Resolver& resolver, const AxisNames& names,
                                       int64_t size, int64_t input_size) {
  NNHAL_ASSIGN_OR_RETURN(const int64_t stride, resolver.Positive(names.stride));
  const int64_t padding = resolver.Int(names.pad_before) + resolver.Int(names.pad_after);
  if (SizeTable& sizes = resolver.sizes(); IsOpen(input_size)) {
    return sizes.Offset(sizes.Multiply(input_size, stride), size - stride - padding);
  }
  const int64_t padded = (input_size - 1) * stride + size;
  if (padding >= padded) {
    return InvalidArgument(names.pad_before, " and ", names.pad_after, " must total less than ",
                           padded, ", got ", padding);
  }
  return padded - padding;
}

absl::StatusOr<ImageShape> TransposedOutput(const Resolver& resolver, const ImageShape& input,
                                            int64_t height, int64_t width, int64_t channels) {
  ImageShape output = {.batches = input.batches, .channels = channels, .layout = input.layout};
  if (!resolver.Has("output_shape")) {
    NNHAL_ASSIGN_OR_RETURN(output.height, TransposedSize(resolver, kY, height, input.height));
    NNHAL_ASSIGN_OR_RETURN(output.width, TransposedSize(resolver, kX, width, input.width));
    return output;
  }
  NNHAL_RETURN_IF_ERROR(resolver.ExpectShape("output_shape", {4}));
  const std::vector<int64_t> sizes = resolver.Ints("output_shape");
  output = ImageShape::Of({sizes.begin(), sizes.end()}, input.layout);
  const auto is_below = [&](int64_t size, int64_t least) {
    return size < least && !resolver.IsOpenValue("output_shape", size);
  };
  if (is_below(output.batches, 0) || !MayBeEqual(output.batches, input.batches) ||
      output.channels != channels || is_below(output.height, 1) || is_below(output.width, 1)) {
    return InvalidArgument("output_shape must have a batch size of ", input.batches, ", ",
                           Counted(channels, "channel"), " and some pixels, got ",
                           ShapeText(sizes));
  }
  return output;
}

absl::StatusOr<Window> SlideOver(const Resolver& resolver, const ImageShape& input, int64_t height,
                                 int64_t width, int64_t output_channels) {
  Window window = {.input = input};
  NNHAL_ASSIGN_OR_RETURN(window.y, ResolveAxis(resolver, kY, height, input.height));
  NNHAL_ASSIGN_OR_RETURN(window.x, ResolveAxis(resolver, kX, width, input.width));
  window.output = {input.batches, OutputSize(resolver.sizes(), window.y, input.height),
                   OutputSize(resolver.sizes(), window.x, input.width), output_channels,
                   input.layout};
  return window;
}

}  // namespace

std::vector<Signature> WindowSignatures(std::initializer_list<Port> tensors,
                                        std::initializer_list<Port> rest, const Port& output,
                                        std::initializer_list<Port> before_scheme) {
  const auto join = [&](std::initializer_list<std::initializer_list<Port>> lists) {
    Signature signature = {tensors, {output}};
    for (const auto list : lists) signature.inputs.insert(signature.inputs.end(), list);
    return signature;
  };
  const auto sizes = {Parameter(kX.pad_before), Parameter(kX.pad_after), Parameter(kY.pad_before),
                      Parameter(kY.pad_after)};
  const auto strides = {Parameter(kX.stride), Parameter(kY.stride)};
  return {join({sizes, strides, rest}),
          join({before_scheme, {Parameter("padding_scheme")}, strides, rest})};
}

absl::StatusOr<Window> ResolveWindow(Resolver& resolver, int64_t height, int64_t width,
                                     int64_t output_channels) {
  const ImageShape input = ImageShape::Of(resolver.Shape("input"), resolver.ReadLayout());
  NNHAL_ASSIGN_OR_RETURN(const Window window,
                         SlideOver(resolver, input, height, width, output_channels));
  resolver.SetOutputShape(window.output.dimensions());
  return window;
}

absl::StatusOr<Window> ResolveTransposedWindow(Resolver& resolver, int64_t height, int64_t width,
                                               int64_t output_channels) {
  const ImageShape input = ImageShape::Of(resolver.Shape("input"), resolver.ReadLayout());
  if (input.height == 0 || input.width == 0) {
    return InvalidArgument("input has no pixels: ", ShapeText(input.dimensions()));
  }
  NNHAL_ASSIGN_OR_RETURN(const ImageShape output,
                         TransposedOutput(resolver, input, height, width, output_channels));
  NNHAL_ASSIGN_OR_RETURN(const Window window,
                         SlideOver(resolver, output, height, width, input.channels));
  if (!MayBeEqual(window.output.dimensions(), input.dimensions())) {
    return InvalidArgument("output_shape ", ShapeText(output.dimensions()),
                           " needs an input of shape ", ShapeText(window.output.dimensions()),
                           ", got ", ShapeText(input.dimensions()));
  }
  resolver.SetOutputShape(output.dimensions());
  return window;
}

}  // namespace nnhal
