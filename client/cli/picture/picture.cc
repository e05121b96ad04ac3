#include "client/cli/picture/picture.h"

#include <libexif/exif-data.h>
#include <libyuv/rotate_argb.h>

#include <algorithm>
#include <memory>
#include <string>

#include "client/cli/picture/codecs.h"
#include "hal/base/status.h"

namespace nnhal::cli {
namespace {

constexpr int kPixelBytes = StoredPicture::kPixelBytes;

// Rows are flipped first.
struct Turn {
  bool flips = false;
  libyuv::RotationMode clockwise = libyuv::kRotate0;
};

// Without sound EXIF data, a picture is upright.
Turn TurnToUpright(const std::string& tiff) {
  using enum libyuv::RotationMode;
  constexpr Turn kByOrientation[] = {{},
                                     {false, kRotate0},
                                     {true, kRotate180},
                                     {false, kRotate180},
                                     {true, kRotate0},
                                     {true, kRotate90},
                                     {false, kRotate90},
                                     {true, kRotate270},
                                     {false, kRotate270}};
  const std::string block = std::string("Exif\0\0", 6) + tiff;
  const std::unique_ptr<ExifData, decltype(&exif_data_unref)> exif(
      exif_data_new_from_data(reinterpret_cast<const uint8_t*>(block.data()), block.size()),
      exif_data_unref);
  const ExifEntry* entry = exif_content_get_entry(exif->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION);
  if (entry == nullptr || entry->format != EXIF_FORMAT_SHORT || entry->components == 0) return {};
  const ExifShort orientation = exif_get_short(entry->data, exif_data_get_byte_order(exif.get()));
  return orientation < std::size(kByOrientation) ? kByOrientation[orientation] : Turn();
}

StoredPicture Upright(StoredPicture stored) {
  const auto [flips, clockwise] = TurnToUpright(stored.exif);
  if (!flips && clockwise == libyuv::kRotate0) return stored;
  StoredPicture upright = {stored.width, stored.height, std::vector<uint8_t>(stored.rgba.size())};
  if (clockwise % 180 != 0) std::swap(upright.width, upright.height);
  libyuv::ARGBRotate(stored.rgba.data(), stored.width * kPixelBytes, upright.rgba.data(),
                     upright.width * kPixelBytes, stored.width,
                     flips ? -stored.height : stored.height, clockwise);
  return upright;
}

// Writes one RGBA pixel, laid on white, as grey or RGB.
void Flatten(const uint8_t* rgba, int64_t channels, uint8_t* pixel) {
  const auto on_white = [&](int value) { return 255 - ((255 - value) * rgba[3] + 127) / 255; };
  if (channels == 1) {
    *pixel = on_white((299 * rgba[0] + 587 * rgba[1] + 114 * rgba[2] + 500) / 1000);  // BT.601.
  } else {
    std::transform(rgba, rgba + channels, pixel, on_white);
  }
}

}  // namespace

absl::StatusOr<Picture> DecodePicture(std::string_view file, int64_t channels) {
  NNHAL_ASSIGN_OR_RETURN(StoredPicture stored, ReadStoredPicture(file));
  stored = Upright(std::move(stored));
  const int64_t area = int64_t{stored.height} * stored.width;
  Picture picture = {stored.height, stored.width, channels, std::vector<uint8_t>(area * channels)};
  for (int64_t i = 0; i < area; ++i) {
    Flatten(&stored.rgba[i * kPixelBytes], channels, &picture.pixels[i * channels]);
  }
  return picture;
}

}  // namespace nnhal::cli
