#include "client/cli/picture/codecs.h"

#include <cstdio>  // jpeglib.h needs it first.

// clang-format off
#include <jpeglib.h>
#include <jerror.h>
// clang-format on
#include <spng.h>
#include <stb/stb_image.h>
#include <webp/demux.h>

#include <algorithm>
#include <csetjmp>
#include <cstdlib>
#include <memory>
#include <span>

#include "client/import/common/files.h"
#include "hal/base/status.h"
#include "hal/limits.h"

namespace nnhal::cli {
namespace {

using Bytes = std::span<const uint8_t>;
constexpr int kPixelBytes = StoredPicture::kPixelBytes;

template <typename T, auto Free>
using Owned = std::unique_ptr<T, decltype([](T* object) { Free(object); })>;

absl::Status Undecodable(FileFormat format) {
  return InvalidArgument("found ", format, " that is truncated, damaged or of a rare kind");
}

// Called before a decoder allocates anything for the pixels.
absl::Status SetSize(StoredPicture& picture, uint32_t width, uint32_t height) {
  const uint64_t pixels = uint64_t{width} * height;
  if (pixels == 0) return InvalidArgument("the picture has no pixels");
  if (pixels > kMaxPicturePixels) {
    return OverLimit("a picture of ", pixels, " pixels is above the limit of ", kMaxPicturePixels);
  }
  picture.width = static_cast<int>(width);
  picture.height = static_cast<int>(height);
  picture.rgba.resize(pixels * kPixelBytes);
  return absl::OkStatus();
}

// JPEG puts a signature before the data. So do some writers of WebP.
constexpr std::string_view kExifSignature("Exif\0\0", 6);

std::string_view AsText(const uint8_t* bytes, size_t size) {
  return {reinterpret_cast<const char*>(bytes), size};
}

// libjpeg reports an error by a call that must not return, hence the jump.
// NOLINTBEGIN(cert-err52-cpp,modernize-avoid-setjmp-longjmp)
class JpegDecoder {
 public:
  JpegDecoder() {
    jpeg_.err = jpeg_std_error(&errors_);
    jpeg_.client_data = this;
    errors_.error_exit = Fail;
    errors_.emit_message = FailIfPixelsAreLost;
  }
  ~JpegDecoder() { jpeg_destroy_decompress(&jpeg_); }

  absl::Status Decode(Bytes file, StoredPicture& picture) {
    if (setjmp(failure_) != 0) return Undecodable(FileFormat::kJpeg);
    jpeg_create_decompress(&jpeg_);
    jpeg_mem_src(&jpeg_, file.data(), file.size());
    jpeg_save_markers(&jpeg_, JPEG_APP0 + 1, UINT16_MAX);
    jpeg_read_header(&jpeg_, TRUE);
    NNHAL_RETURN_IF_ERROR(SetSize(picture, jpeg_.image_width, jpeg_.image_height));
    for (const auto* marker = jpeg_.marker_list; marker != nullptr; marker = marker->next) {
      const std::string_view data = AsText(marker->data, marker->data_length);
      if (data.starts_with(kExifSignature)) picture.exif = data.substr(kExifSignature.size());
    }
    const bool is_cmyk = jpeg_.out_color_space == JCS_CMYK;
    if (!is_cmyk) jpeg_.out_color_space = JCS_EXT_RGBA;
    jpeg_start_decompress(&jpeg_);
    while (jpeg_.output_scanline < jpeg_.output_height) {
      JSAMPROW row = &picture.rgba[size_t{jpeg_.output_scanline} * picture.width * kPixelBytes];
      jpeg_read_scanlines(&jpeg_, &row, 1);
    }
    if (is_cmyk) ConvertInks(picture.rgba);
    return absl::OkStatus();
  }

 private:
  static void Fail(j_common_ptr jpeg) {
    std::longjmp(static_cast<JpegDecoder*>(jpeg->client_data)->failure_, 1);
  }

  // After these the library would make up pixels. Cameras cause its other warnings all the time.
  static void FailIfPixelsAreLost(j_common_ptr jpeg, int /*level*/) {
    constexpr int kLosses[] = {JWRN_JPEG_EOF, JWRN_HIT_MARKER, JWRN_HUFF_BAD_CODE,
                               JWRN_MUST_RESYNC};
    if (std::ranges::count(kLosses, jpeg->err->msg_code) > 0) Fail(jpeg);
  }

  // A file holds what each ink leaves white, as Adobe's programs write it.
  static void ConvertInks(std::vector<uint8_t>& pixels) {
    for (size_t i = 0; i < pixels.size(); i += kPixelBytes) {
      for (size_t ink = i; ink < i + 3; ++ink)
        pixels[ink] = (pixels[ink] * pixels[i + 3] + 127) / 255;
      pixels[i + 3] = 255;
    }
  }

  jpeg_decompress_struct jpeg_ = {};
  jpeg_error_mgr errors_ = {};
  std::jmp_buf failure_ = {};
};
// NOLINTEND(cert-err52-cpp,modernize-avoid-setjmp-longjmp)

absl::Status DecodePng(Bytes file, StoredPicture& picture) {
  const Owned<spng_ctx, spng_ctx_free> png(spng_ctx_new(0));
  spng_ihdr header = {};
  if (spng_set_png_buffer(png.get(), file.data(), file.size()) != 0 ||
      spng_get_ihdr(png.get(), &header) != 0) {
    return Undecodable(FileFormat::kPng);
  }
  NNHAL_RETURN_IF_ERROR(SetSize(picture, header.width, header.height));
  if (spng_decode_image(png.get(), picture.rgba.data(), picture.rgba.size(), SPNG_FMT_RGBA8,
                        SPNG_DECODE_TRNS) != 0) {
    return Undecodable(FileFormat::kPng);
  }
  spng_decode_chunks(png.get());  // Those after the pixels, which need not be sound.
  if (spng_exif exif = {}; spng_get_exif(png.get(), &exif) == 0) {
    picture.exif.assign(exif.data, exif.length);
  }
  return absl::OkStatus();
}

absl::Status DecodeWebp(Bytes file, StoredPicture& picture) {
  int width = 0;
  int height = 0;
  if (WebPGetInfo(file.data(), file.size(), &width, &height) == 0) {
    return Undecodable(FileFormat::kWebp);
  }
  NNHAL_RETURN_IF_ERROR(SetSize(picture, width, height));
  const WebPData data = {file.data(), file.size()};
  const Owned<WebPAnimDecoder, WebPAnimDecoderDelete> webp(WebPAnimDecoderNew(&data, nullptr));
  uint8_t* frame = nullptr;
  int time = 0;
  if (WebPAnimDecoderGetNext(webp.get(), &frame, &time) == 0) return Undecodable(FileFormat::kWebp);
  std::copy_n(frame, picture.rgba.size(), picture.rgba.data());
  WebPChunkIterator exif = {};
  if (WebPDemuxGetChunk(WebPAnimDecoderGetDemuxer(webp.get()), "EXIF", 1, &exif) != 0) {
    const std::string_view data = AsText(exif.chunk.bytes, exif.chunk.size);
    picture.exif = data.substr(data.starts_with(kExifSignature) ? kExifSignature.size() : 0);
  }
  WebPDemuxReleaseChunkIterator(&exif);
  return absl::OkStatus();
}

// stb takes zeros for what a file lacks, so this notes whether it has asked for more.
struct BmpReader {
  static int Read(void* self, char* to, int size) {
    auto& reader = *static_cast<BmpReader*>(self);
    const Bytes part = reader.Take(size);
    reader.ran_out |= part.empty();
    std::ranges::copy(part, to);
    return static_cast<int>(part.size());
  }
  static void Skip(void* self, int size) { static_cast<BmpReader*>(self)->Take(size); }
  static int IsAtEnd(void* self) { return static_cast<BmpReader*>(self)->rest.empty() ? 1 : 0; }

  Bytes Take(size_t size) {
    const Bytes part = rest.first(std::min(size, rest.size()));
    rest = rest.subspan(part.size());
    return part;
  }

  Bytes rest;
  bool ran_out = false;
};

absl::Status DecodeBmp(Bytes file, StoredPicture& picture) {
  const stbi_io_callbacks calls = {BmpReader::Read, BmpReader::Skip, BmpReader::IsAtEnd};
  int width = 0;
  int height = 0;
  BmpReader header = {file};
  if (stbi_info_from_callbacks(&calls, &header, &width, &height, nullptr) == 0 || header.ran_out) {
    return Undecodable(FileFormat::kBmp);
  }
  // The height is negative if the rows run from the top.
  NNHAL_RETURN_IF_ERROR(SetSize(picture, width, std::abs(int64_t{height})));
  BmpReader reader = {file};
  const Owned<stbi_uc, stbi_image_free> rgba(
      stbi_load_from_callbacks(&calls, &reader, &width, &height, nullptr, kPixelBytes));
  if (rgba == nullptr || reader.ran_out) return Undecodable(FileFormat::kBmp);
  std::copy_n(rgba.get(), picture.rgba.size(), picture.rgba.data());
  return absl::OkStatus();
}

absl::Status Decode(FileFormat format, Bytes file, StoredPicture& picture) {
  switch (format) {
    case FileFormat::kJpeg:
      return JpegDecoder().Decode(file, picture);
    case FileFormat::kPng:
      return DecodePng(file, picture);
    case FileFormat::kWebp:
      return DecodeWebp(file, picture);
    case FileFormat::kBmp:
      return DecodeBmp(file, picture);
    default:
      return Undecodable(format);
  }
}

}  // namespace

absl::StatusOr<StoredPicture> ReadStoredPicture(std::string_view file) {
  StoredPicture picture;
  const Bytes bytes(reinterpret_cast<const uint8_t*>(file.data()), file.size());
  NNHAL_RETURN_IF_ERROR(Decode(IdentifyFile(file), bytes, picture));
  return picture;
}

}  // namespace nnhal::cli
