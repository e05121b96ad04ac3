// What a picture's file says that the decoder ignores.
#pragma once

#include <string_view>

namespace nnhal::cli {

// How to get from the stored pixels to the upright picture. The reversals come first.
struct Orientation {
  bool columns_reversed = false;
  bool rows_reversed = false;
  bool transposed = false;
};

// From the EXIF data of a JPEG or PNG file. Without any that is sound, the picture is upright.
Orientation ReadOrientation(std::string_view file);

// Whether a JPEG or BMP file ends before its pixels do. The decoder would make up the rest.
bool IsCutShort(std::string_view file);

}  // namespace nnhal::cli
