#include "hal/operations/general/resizing.h"

#include <algorithm>
#include <cmath>

#include "hal/operations/families.h"
#include "hal/operations/resolver.h"

namespace nnhal {
namespace {

using namespace spec;  // NOLINT(google-build-using-namespace)

// With kHalfPixel this is measured from the input's edge, and otherwise from its first center.
float ScaledCoordinate(const ResizeAxis& axis, int64_t coordinate) {
  const int64_t trim = axis.alignment == PixelAlignment::kCorners && axis.output_size > 1 ? 1 : 0;
  const float step =
      static_cast<float>(axis.input_size - trim) / static_cast<float>(axis.output_size - trim);
  const float offset = axis.alignment == PixelAlignment::kHalfPixel ? 0.5F : 0;
  return (static_cast<float>(coordinate) + offset) * step;
}

int64_t ClampToInput(const ResizeAxis& axis, double coordinate) {
  return std::clamp<int64_t>(static_cast<int64_t>(coordinate), 0, axis.input_size - 1);
}

// The output's size along one axis, which the model gives directly or as a scale.
absl::StatusOr<int64_t> ReadSize(const Resolver& resolver, std::string_view size_name,
                                 std::string_view scale_name, int64_t input_size) {
  if (resolver.Has(size_name)) return resolver.Positive(size_name);
  const auto scale = static_cast<float>(resolver.Real(scale_name));
  if (IsOpen(input_size)) return resolver.sizes().Opaque();
  const double size = std::floor(static_cast<float>(input_size) * scale);
  if (size >= 1 && size <= kMaxDimension) return static_cast<int64_t>(size);
  return InvalidArgument(scale_name, " must scale ", input_size, " to a size of 1 to ",
                         kMaxDimension, ", got ", scale);
}

absl::StatusOr<PixelAlignment> ReadAlignment(const Resolver& resolver) {
  const bool corners = resolver.Bool("align_corners");
  if (!resolver.Bool("half_pixel_centers")) {
    return corners ? PixelAlignment::kCorners : PixelAlignment::kFirstPixel;
  }
  if (corners) return InvalidArgument("align_corners and half_pixel_centers cannot both be true");
  return PixelAlignment::kHalfPixel;
}

template <Interpolation kInterpolation>
absl::Status ResolveResize(Resolver& resolver) {
  const ImageShape input = ImageShape::Of(resolver.Shape("input"), resolver.ReadLayout());
  if (input.height == 0 || input.width == 0) {
    return InvalidArgument("input has no pixels: ", ShapeText(input.dimensions()));
  }
  ImageShape output = input;
  NNHAL_ASSIGN_OR_RETURN(output.width, ReadSize(resolver, "width", "width_scale", input.width));
  NNHAL_ASSIGN_OR_RETURN(output.height, ReadSize(resolver, "height", "height_scale", input.height));
  NNHAL_ASSIGN_OR_RETURN(const PixelAlignment alignment, ReadAlignment(resolver));
  resolver.SetOutputShape(output.dimensions());
  resolver.SetParameters(ResizeParameters{.interpolation = kInterpolation,
                                          .y = {input.height, output.height, alignment},
                                          .x = {input.width, output.width, alignment},
                                          .input = input,
                                          .output = output});
  return absl::OkStatus();
}

std::vector<Signature> ResizeSignatures(const Port& layout) {
  const auto with_size = [&](const Port& width, const Port& height) {
    return Signature{
        {Data("input").Rank(4), width, height, layout, Parameter("align_corners", kBool).Optional(),
         Parameter("half_pixel_centers", kBool).Optional()},
        {Data("output").Rank(4).KeepsQuantization()}};
  };
  return {with_size(Parameter("width").TakesOpenValues(), Parameter("height").TakesOpenValues()),
          with_size(Parameter("width_scale", kU), Parameter("height_scale", kU))};
}

}  // namespace

ResizeAxis::Neighbors ResizeAxis::Between(int64_t coordinate) const {
  const double offset = alignment == PixelAlignment::kHalfPixel ? 0.5 : 0;
  const double position = ScaledCoordinate(*this, coordinate) - offset;
  return {ClampToInput(*this, std::floor(position)), ClampToInput(*this, std::ceil(position)),
          position - std::floor(position)};
}

int64_t ResizeAxis::Nearest(int64_t coordinate) const {
  const float position = ScaledCoordinate(*this, coordinate);
  return ClampToInput(
      *this, alignment == PixelAlignment::kCorners ? std::round(position) : std::floor(position));
}

OperationFamily ResizingOperations() {
  return {
      {.type = OperationType::kResizeBilinear,
       .name = "RESIZE_BILINEAR",
       .op = Op::kResize,
       .types = FloatsAndQuant8WithScalar(),
       .signatures = ResizeSignatures(kLayout.Optional()),
       .resolve = ResolveResize<Interpolation::kBilinear>,
       .takes_open_sizes = true},
      {.type = OperationType::kResizeNearestNeighbor,
       .name = "RESIZE_NEAREST_NEIGHBOR",
       .op = Op::kResize,
       .types = FloatsAndQuant8WithScalar(),
       .signatures = ResizeSignatures(kLayout),
       .resolve = ResolveResize<Interpolation::kNearest>,
       .takes_open_sizes = true},
  };
}

}  // namespace nnhal
