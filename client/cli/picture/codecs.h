// One library for each format of picture.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace nnhal::cli {

// A picture as its file stores it, with rows from the top.
struct StoredPicture {
  static constexpr int kPixelBytes = 4;

  int width = 0;
  int height = 0;
  std::vector<uint8_t> rgba;
  std::string exif;  // From its TIFF header on. Empty if the file has none.
};

// Decodes a JPEG, PNG, WebP or BMP file. Of an animation, it takes the first frame.
absl::StatusOr<StoredPicture> ReadStoredPicture(std::string_view file);

}  // namespace nnhal::cli
