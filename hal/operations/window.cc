#include "hal/operations/window.h"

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

absl::StatusOr<WindowAxis> ResolveAxis(const Resolver& resolver, const AxisNames& names,
                                       int64_t size, int64_t input_size) {
  if (size < 1) return InvalidArgument("the window's ", names.axis, " must be above 0, got ", size);
  if (input_size < 1) return InvalidArgument("the input's ", names.axis, " must be above 0");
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
    const int64_t last_start = (DivideRoundingUp(input_size, axis.stride) - 1) * axis.stride;
    const int64_t padding = std::max<int64_t>(last_start + axis.extent() - input_size, 0);
    axis.pad_before = padding / 2;
    axis.pad_after = padding - axis.pad_before;
  }
  if (const int64_t padded = axis.pad_before + input_size + axis.pad_after;
      axis.extent() > padded) {
    return InvalidArgument("the window's ", names.axis, " of ", axis.extent(),
                           " is above the padded input's ", padded);
  }
  return axis;
}

int64_t OutputSize(const WindowAxis& axis, int64_t input_size) {
  return (axis.pad_before + input_size + axis.pad_after - axis.extent()) / axis.stride + 1;
}

}  // namespace

std::vector<Signature> WindowSignatures(std::initializer_list<Port> tensors,
                                        std::initializer_list<Port> rest, const Port& output) {
  const auto with_padding = [&](std::initializer_list<Port> padding) {
    Signature signature = {tensors, {output}};
    signature.inputs.insert(signature.inputs.end(), padding);
    signature.inputs.insert(signature.inputs.end(), {Parameter(kX.stride), Parameter(kY.stride)});
    signature.inputs.insert(signature.inputs.end(), rest);
    return signature;
  };
  return {with_padding({Parameter(kX.pad_before), Parameter(kX.pad_after), Parameter(kY.pad_before),
                        Parameter(kY.pad_after)}),
          with_padding({Parameter("padding_scheme")})};
}

absl::StatusOr<Window> ResolveWindow(Resolver& resolver, int64_t height, int64_t width,
                                     int64_t output_channels) {
  Window window = {.input = ImageShape::Of(resolver.Shape("input"), resolver.ReadLayout())};
  NNHAL_ASSIGN_OR_RETURN(window.y, ResolveAxis(resolver, kY, height, window.input.height));
  NNHAL_ASSIGN_OR_RETURN(window.x, ResolveAxis(resolver, kX, width, window.input.width));
  window.output = {window.input.batches, OutputSize(window.y, window.input.height),
                   OutputSize(window.x, window.input.width), output_channels, window.input.layout};
  resolver.SetOutputShape(window.output.dimensions());
  return window;
}

}  // namespace nnhal
