#include "client/cli/picture.h"

#include <stb/stb_image.h>

#include <algorithm>
#include <cmath>
#include <memory>

#include "client/cli/picture_headers.h"
#include "client/import/common/files.h"
#include "hal/base/status.h"
#include "hal/limits.h"
#include "hal/model/elements.h"

namespace nnhal::cli {
namespace {

constexpr int kRgba = 4;

// Writes one RGBA pixel, laid on white, as grey or RGB.
void Flatten(const uint8_t* rgba, int64_t channels, uint8_t* pixel) {
  const auto on_white = [&](int value) { return 255 - ((255 - value) * rgba[3] + 127) / 255; };
  if (channels == 1) {
    *pixel = on_white((299 * rgba[0] + 587 * rgba[1] + 114 * rgba[2] + 500) / 1000);  // BT.601.
  } else {
    std::transform(rgba, rgba + channels, pixel, on_white);
  }
}

Picture Upright(const uint8_t* rgba, int64_t height, int64_t width, int64_t channels,
                Orientation orientation) {
  Picture picture = {orientation.transposed ? width : height,
                     orientation.transposed ? height : width, channels,
                     std::vector<uint8_t>(height * width * channels)};
  for (int64_t row = 0; row < height; ++row) {
    for (int64_t column = 0; column < width; ++column, rgba += kRgba) {
      const int64_t y = orientation.rows_reversed ? height - 1 - row : row;
      const int64_t x = orientation.columns_reversed ? width - 1 - column : column;
      const int64_t position = orientation.transposed ? x * height + y : y * width + x;
      Flatten(rgba, channels, &picture.pixels[position * channels]);
    }
  }
  return picture;
}

// Resamples the middle axis of `values`, whose shape is [outer, size, inner].
std::vector<uint8_t> ResizeAxis(const std::vector<uint8_t>& values, int64_t outer, int64_t size,
                                int64_t inner, int64_t new_size) {
  const double step = static_cast<double>(size) / static_cast<double>(new_size);
  const double radius = std::max(step, 1.0);
  std::vector<uint8_t> result(outer * new_size * inner);
  std::vector<double> sums;
  for (int64_t line = 0; line < outer * new_size; ++line) {
    const uint8_t* source = &values[line / new_size * size * inner];
    const double center = (static_cast<double>(line % new_size) + 0.5) * step - 0.5;
    const int64_t first = std::max<int64_t>(std::llround(std::ceil(center - radius)), 0);
    const int64_t last = std::min<int64_t>(std::llround(std::floor(center + radius)), size - 1);
    double total_weight = 0;
    sums.assign(inner, 0);
    for (int64_t tap = first; tap <= last; ++tap) {
      const double weight = radius - std::abs(static_cast<double>(tap) - center);
      total_weight += weight;
      for (int64_t i = 0; i < inner; ++i) sums[i] += weight * source[tap * inner + i];
    }
    for (int64_t i = 0; i < inner; ++i) {
      result[line * inner + i] = RoundAndSaturate<uint8_t>(sums[i] / total_weight);
    }
  }
  return result;
}

}  // namespace

absl::StatusOr<Picture> DecodePicture(std::string_view file, int64_t channels) {
  const FileFormat format = IdentifyFile(file);
  const auto undecodable = [&] {
    return InvalidArgument("found ", format, " that is truncated, damaged or of a rare kind");
  };
  if (file.size() > INT32_MAX) return OverLimit("a picture's file must be below 2 GiB");
  const auto* bytes = reinterpret_cast<const stbi_uc*>(file.data());
  const int size = static_cast<int>(file.size());
  int width = 0;
  int height = 0;
  if (stbi_info_from_memory(bytes, size, &width, &height, nullptr) == 0) return undecodable();
  // A BMP whose rows run from the top has a negative height.
  const int64_t pixels = std::abs(int64_t{width} * height);
  if (pixels > kMaxPicturePixels) {
    return OverLimit("a picture of ", pixels, " pixels is above the limit of ", kMaxPicturePixels);
  }
  if (pixels == 0 || IsCutShort(file)) return undecodable();
  const std::unique_ptr<stbi_uc, decltype(&stbi_image_free)> rgba(
      stbi_load_from_memory(bytes, size, &width, &height, nullptr, kRgba), stbi_image_free);
  if (rgba == nullptr) return undecodable();
  return Upright(rgba.get(), height, width, channels, ReadOrientation(file));
}

Picture Resize(const Picture& picture, int64_t height, int64_t width) {
  const int64_t channels = picture.channels;
  const auto resize_rows = [&](const std::vector<uint8_t>& pixels, int64_t columns) {
    return ResizeAxis(pixels, 1, picture.height, columns * channels, height);
  };
  const auto resize_columns = [&](const std::vector<uint8_t>& pixels, int64_t rows) {
    return ResizeAxis(pixels, rows, picture.width, channels, width);
  };
  // In the better order, the picture between the two passes is no larger than both of the others.
  const bool rows_first = height * picture.width <= picture.height * width;
  return {height, width, channels,
          rows_first ? resize_columns(resize_rows(picture.pixels, picture.width), height)
                     : resize_rows(resize_columns(picture.pixels, picture.height), width)};
}

}  // namespace nnhal::cli
