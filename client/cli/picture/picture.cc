#include "client/cli/picture/picture.h"

#include <libexif/exif-data.h>
#include <libyuv/rotate_argb.h>
#include <stb/stb_image_resize.h>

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

// Drops the last channels, or adds ones that are full.
std::vector<uint8_t> WithChannels(const std::vector<uint8_t>& pixels, size_t from, size_t to) {
  std::vector<uint8_t> result(pixels.size() / from * to, 255);
  for (size_t i = 0; i < pixels.size() / from; ++i) {
    std::copy_n(&pixels[i * from], std::min(from, to), &result[i * to]);
  }
  return result;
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

absl::StatusOr<Picture> Resize(const Picture& picture, int64_t height, int64_t width) {
  // An opaque picture amid transparency has no weight beyond its edges, as in Pillow.
  const int alpha = static_cast<int>(picture.channels);
  const std::vector<uint8_t> opaque = WithChannels(picture.pixels, alpha, alpha + 1);
  std::vector<uint8_t> resized(height * width * (alpha + 1));
  if (stbir_resize_uint8_generic(
          opaque.data(), static_cast<int>(picture.width), static_cast<int>(picture.height), 0,
          resized.data(), static_cast<int>(width), static_cast<int>(height), 0, alpha + 1, alpha, 0,
          STBIR_EDGE_ZERO, STBIR_FILTER_TRIANGLE, STBIR_COLORSPACE_LINEAR, nullptr) == 0) {
    return OverLimit("there is not enough memory to resize the picture");
  }
  return Picture{height, width, picture.channels, WithChannels(resized, alpha + 1, alpha)};
}

}  // namespace nnhal::cli
