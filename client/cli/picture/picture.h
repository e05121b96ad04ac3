// Decodes and resizes pictures.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace nnhal::cli {

// Rows from the top, of pixels with one grey or three RGB bytes.
struct Picture {
  int64_t height = 0;
  int64_t width = 0;
  int64_t channels = 0;
  std::vector<uint8_t> pixels;
};

// Decodes a JPEG, PNG, WebP or BMP file to 1 or 3 channels, as a viewer shows it: turned as its
// EXIF data says, and on white where it is transparent.
absl::StatusOr<Picture> DecodePicture(std::string_view file, int64_t channels);

// Stretches the whole picture to the given size. The filter is bilinear, and widens when it shrinks
// so that every pixel counts.
absl::StatusOr<Picture> Resize(const Picture& picture, int64_t height, int64_t width);

}  // namespace nnhal::cli
