#include <zimg.h>

#include <cstdlib>
#include <memory>

#include "client/cli/picture/picture.h"
#include "hal/base/status.h"
#include "hal/model/shape.h"

namespace nnhal::cli {
namespace {

constexpr int64_t kAlignment = 32;  // Of all that zimg works on.

using AlignedBytes = std::unique_ptr<uint8_t[], decltype(&std::free)>;

AlignedBytes AllocateAligned(int64_t size) {
  return {static_cast<uint8_t*>(std::aligned_alloc(kAlignment, RoundUp(size + 1, kAlignment))),
          std::free};
}

// One channel of a picture.
struct Plane {
  explicit Plane(const Picture& picture)
      : stride(RoundUp(picture.width, kAlignment)),
        bytes(AllocateAligned(picture.height * stride)) {
    zimg_image_format_default(&format, ZIMG_API_VERSION);
    format.width = picture.width;
    format.height = picture.height;
    format.pixel_type = ZIMG_PIXEL_BYTE;
    format.pixel_range = ZIMG_RANGE_FULL;
  }

  uint8_t& operator[](int64_t pixel) const {
    return bytes[pixel / format.width * stride + pixel % format.width];
  }

  zimg_image_format format;
  int64_t stride;
  AlignedBytes bytes;
};

}  // namespace

absl::StatusOr<Picture> Resize(const Picture& picture, int64_t height, int64_t width) {
  const int64_t channels = picture.channels;
  Picture result = {height, width, channels, std::vector<uint8_t>(height * width * channels)};
  const Plane from(picture);
  const Plane to(result);
  zimg_graph_builder_params options;
  zimg_graph_builder_params_default(&options, ZIMG_API_VERSION);
  options.resample_filter = ZIMG_RESIZE_BILINEAR;
  const std::unique_ptr<zimg_filter_graph, decltype(&zimg_filter_graph_free)> filter(
      zimg_filter_graph_build(&from.format, &to.format, &options), zimg_filter_graph_free);
  size_t scratch_bytes = 0;
  if (filter != nullptr) zimg_filter_graph_get_tmp_size(filter.get(), &scratch_bytes);
  const AlignedBytes scratch = AllocateAligned(static_cast<int64_t>(scratch_bytes));
  if (!filter || !scratch || !from.bytes || !to.bytes) {
    return OverLimit("there is not enough memory to resize the picture");
  }
  const zimg_image_buffer_const source = {ZIMG_API_VERSION,
                                          {{from.bytes.get(), from.stride, ZIMG_BUFFER_MAX}}};
  const zimg_image_buffer target = {ZIMG_API_VERSION,
                                    {{to.bytes.get(), to.stride, ZIMG_BUFFER_MAX}}};
  for (int64_t channel = 0; channel < channels; ++channel) {
    for (int64_t i = 0; i < picture.height * picture.width; ++i) {
      from[i] = picture.pixels[i * channels + channel];
    }
    zimg_filter_graph_process(filter.get(), &source, &target, scratch.get(), nullptr, nullptr,
                              nullptr, nullptr);
    for (int64_t i = 0; i < height * width; ++i) result.pixels[i * channels + channel] = to[i];
  }
  return result;
}

}  // namespace nnhal::cli
