#include "client/cli/inputs/inputs.h"

#include <array>
#include <cmath>
#include <optional>

#include "client/cli/picture/picture.h"
#include "client/cli/results.h"
#include "client/import/common/files.h"
#include "hal/base/status.h"
#include "hal/limits.h"
#include "hal/model/elements.h"

namespace nnhal::cli {
namespace {

absl::StatusOr<Array> Allocate(OperandInfo info) {
  NNHAL_ASSIGN_OR_RETURN(const int64_t size, CheckedByteSize(info.type, info.dimensions));
  return Array{std::move(info), std::vector<std::byte>(size)};
}

std::optional<Dimensions> FitShape(Dimensions shape, const OperandInfo& input) {
  if (IsScalar(input.type) || (input.is_exact && input.rank() == 0)) {
    return shape.empty() || shape == Dimensions{1} ? std::optional(Dimensions()) : std::nullopt;
  }
  if (std::ssize(shape) + 1 == input.rank()) shape.insert(shape.begin(), 1);
  return Satisfies(shape, input.shape()) ? std::optional(shape) : std::nullopt;
}

// Says whether it fits. A float may lose precision, and nothing else may change.
bool CopyElement(const NpyArray& array, int64_t i, ElementType element, std::byte* target) {
  if (IsInteger(array.type) && !IsFloat(element)) {
    const int64_t value = LoadInteger(array.type, array.bytes.data(), i);
    StoreInteger(element, target, i, value);
    return LoadInteger(element, target, i) == value && (value >= 0 || IsSignedInteger(element));
  }
  const double value = LoadElement(array.type, array.bytes.data(), i);
  StoreElement(element, target, i, value);
  const double stored = LoadElement(element, target, i);
  if (IsFloat(element)) return std::isinf(stored) == std::isinf(value);
  // As a double, the greatest 64-bit integer equals the first that does not fit.
  return stored == value && value < RangeOf(element).highest + 1;
}

absl::StatusOr<Array> ConvertElements(const NpyArray& array, const OperandInfo& info) {
  NNHAL_ASSIGN_OR_RETURN(Array result, Allocate(info));
  const ElementType element = ElementTypeOf(info.type);
  for (int64_t i = 0; i < info.element_count(); ++i) {
    if (CopyElement(array, i, element, result.bytes.data())) continue;
    return InvalidArgument("element ", i, " is ",
                           ElementText(array.type, array.bytes.data(), i, /*digits=*/12),
                           ", which does not fit ", element);
  }
  return result;
}

// Which axes of an input hold a picture. An axis before them is a batch of one.
struct PictureAxes {
  int height;
  int width;
  int channels;
};

std::optional<PictureAxes> FindPictureAxes(const Dimensions& shape) {
  const int rank = static_cast<int>(shape.size());
  const auto has_channels = [&](int axis) { return shape[axis] == 1 || shape[axis] == 3; };
  if (rank != 3 && (rank != 4 || shape[0] > 1)) return std::nullopt;
  if (has_channels(rank - 1)) return PictureAxes{rank - 3, rank - 2, rank - 1};
  if (has_channels(rank - 3)) return PictureAxes{rank - 2, rank - 1, rank - 3};
  return std::nullopt;
}

// What `input` stores for black and white.
PixelRange StoredRange(const OperandInfo& input, std::optional<PixelRange> range) {
  const ElementType element = ElementTypeOf(input.type);
  if (range && IsQuantized(input.type)) {
    return {range->black / input.scale + input.zero_point,
            range->white / input.scale + input.zero_point};
  }
  if (!range && !IsFloat(element)) return {RangeOf(element).lowest, RangeOf(element).highest};
  return range.value_or(PixelRange());
}

// The value that `input` stores for each intensity.
using Intensities = std::array<double, 256>;
Intensities StoredIntensities(const OperandInfo& input, std::optional<PixelRange> range) {
  const PixelRange stored = StoredRange(input, range);
  Intensities values = {};
  for (int i = 0; i < 256; ++i) values[i] = std::lerp(stored.black, stored.white, i / 255.0);
  return values;
}

}  // namespace

bool IsDefaultOfIntegers(PixelRange range, const OperandInfo& input) {
  constexpr double kRounding = 1.5;  // Of the zero point, and of a scale of 1/128 for 1/127.5.
  if (!IsQuantized(input.type)) return !IsFloat(ElementTypeOf(input.type));
  const PixelRange given = StoredRange(input, range);
  const PixelRange usual = StoredRange(input, std::nullopt);
  return std::abs(given.black - usual.black) <= kRounding &&
         std::abs(given.white - usual.white) <= kRounding;
}

absl::StatusOr<Array> InputFromArray(NpyArray array, const OperandInfo& input) {
  const std::optional<Dimensions> shape = FitShape(array.shape, input);
  const bool is_own = array.type == NumpyType(input.type);
  const bool is_default = array.type == ElementType::kFloat64 || array.type == ElementType::kInt64;
  if (!shape || !(is_own || (is_default && !IsVendorType(input.type)))) {
    return InvalidArgument("wrong ", shape ? "type" : "shape", ": expected ",
                           DeclarationText(input), ", got ", array.type, " ",
                           ShapeText(array.shape));
  }
  const OperandInfo info = input.WithExactShape(*shape);
  if (is_own && input.type != OperandType::kTensorBfloat16)
    return Array{info, std::move(array.bytes)};
  return ConvertElements(array, info);
}

absl::StatusOr<Array> InputFromPicture(std::string_view file, const OperandInfo& input,
                                       std::span<const PixelRange> ranges) {
  const ElementType element = ElementTypeOf(input.type);
  const std::optional<PictureAxes> axes = FindPictureAxes(input.dimensions);
  const bool holds_pixels = IsFloat(element) || (IsInteger(element) && ElementSize(element) <= 2 &&
                                                 input.channels() == nullptr);
  if (!axes || !holds_pixels) {
    return InvalidArgument(
        "a picture needs an input of floats or of 8 or 16 bits, with a height, a width and "
        "1 or 3 channels, but this one is ",
        NumpyType(input.type), " ", ShapeText(input.dimensions));
  }
  Dimensions shape = input.dimensions;
  if (ranges.size() > 1 && std::ssize(ranges) != shape[axes->channels]) {
    return InvalidArgument("the model normalizes ", ranges.size(), " channels, but the input has ",
                           shape[axes->channels], ", so it needs --pixel-range");
  }
  NNHAL_ASSIGN_OR_RETURN(Picture picture, DecodePicture(file, shape[axes->channels]));
  if (shape.size() == 4) shape[0] = 1;
  if (shape[axes->height] == 0) shape[axes->height] = picture.height;
  if (shape[axes->width] == 0) shape[axes->width] = picture.width;
  if (shape[axes->height] * shape[axes->width] > kMaxPicturePixels) {
    return OverLimit("shape ", ShapeText(shape), " is above the limit of ", kMaxPicturePixels,
                     " pixels");
  }
  NNHAL_ASSIGN_OR_RETURN(Array result, Allocate(input.WithShape(shape)));
  NNHAL_ASSIGN_OR_RETURN(picture, Resize(picture, shape[axes->height], shape[axes->width]));

  std::vector<Intensities> stored(picture.channels);
  for (size_t channel = 0; channel < stored.size(); ++channel) {
    stored[channel] = StoredIntensities(
        input, ranges.empty() ? std::nullopt : std::optional(ranges[channel % ranges.size()]));
  }
  const int64_t area = picture.height * picture.width;
  const bool is_planar = axes->channels < axes->height;
  for (int64_t i = 0; i < std::ssize(picture.pixels); ++i) {
    const int64_t channel = i % picture.channels;
    const int64_t position = is_planar ? channel * area + i / picture.channels : i;
    StoreElement(element, result.bytes.data(), position, stored[channel][picture.pixels[i]]);
  }
  return result;
}

absl::StatusOr<LoadedInput> LoadInput(const std::string& path, const DeclaredInput& input,
                                      std::span<const PixelRange> ranges) {
  NNHAL_ASSIGN_OR_RETURN(const std::string file, ReadFile(path, kMaxOperandBytes));
  const FileFormat format = IdentifyFile(file);
  if (format == FileFormat::kJpeg || format == FileFormat::kPng || format == FileFormat::kWebp ||
      format == FileFormat::kBmp) {
    // Converters write 1 where they know no size, and then the picture keeps its own.
    OperandInfo scaled = input.info;
    for (int axis = 0; axis < scaled.rank(); ++axis) {
      const int64_t usual = input.default_shape.dimensions[axis];
      if (usual != 1) scaled.dimensions[axis] = usual;
    }
    NNHAL_ASSIGN_OR_RETURN(Array pixels, InputFromPicture(file, scaled, ranges));
    return LoadedInput{std::move(pixels), /*is_picture=*/true};
  }
  if (format != FileFormat::kNpy) {
    return WrongFormat("a .npy array or a JPEG, PNG, WebP or BMP picture", format);
  }
  NNHAL_ASSIGN_OR_RETURN(NpyArray array, DecodeNpy(file));
  NNHAL_ASSIGN_OR_RETURN(Array values, InputFromArray(std::move(array), input.info));
  return LoadedInput{std::move(values)};
}

absl::StatusOr<Array> SeededInput(const OperandInfo& input, std::mt19937& generator) {
  NNHAL_ASSIGN_OR_RETURN(Array array, Allocate(input));
  const ElementType element = ElementTypeOf(input.type);
  // Plain integers are often indexes, for which 0 and 1 are the safest values.
  const ValueRange range = IsQuantized(input.type) ? RangeOf(element) : ValueRange{0, 1};
  std::uniform_real_distribution<double> uniform(range.lowest, range.highest);
  for (int64_t i = 0; i < input.element_count(); ++i) {
    const double value = uniform(generator);
    StoreElement(element, array.bytes.data(), i, IsFloat(element) ? value : std::round(value));
  }
  return array;
}

}  // namespace nnhal::cli
