#include "client/cli/picture_headers.h"

#include <algorithm>
#include <cstdint>
#include <cstdlib>

#include "client/import/common/files.h"
#include "hal/model/shape.h"

namespace nnhal::cli {
namespace {

using std::string_view_literals::operator""sv;  // NOLINT(misc-unused-using-decls): it is used.

enum class ByteOrder { kLittle, kBig };

// These two never fail: past the end there is nothing, and so zero.
std::string_view Part(std::string_view bytes, uint64_t offset, uint64_t size = UINT64_MAX) {
  return bytes.substr(std::min<uint64_t>(offset, bytes.size()), size);
}

uint32_t Number(std::string_view bytes, uint64_t offset, int size,
                ByteOrder order = ByteOrder::kBig) {
  const std::string_view digits = Part(bytes, offset, size);
  uint32_t number = 0;
  for (size_t i = 0; i < digits.size(); ++i) {
    const char digit = digits[order == ByteOrder::kBig ? i : digits.size() - 1 - i];
    number = number << 8 | static_cast<uint8_t>(digit);
  }
  return number;
}

struct JpegParts {
  std::string_view exif;
  std::string_view scans;  // From the first scan to the end of the file.
};

JpegParts SplitJpeg(std::string_view file) {
  constexpr uint32_t kStartOfScan = 0xda;
  constexpr uint32_t kExifSegment = 0xe1;
  constexpr std::string_view kExifSignature = "Exif\0\0"sv;
  JpegParts parts;
  for (file = Part(file, 2); !file.empty();) {
    const uint32_t marker = Number(file, 1, 1);
    if (file[0] != '\xff' || marker == 0xff) {  // Filler between segments.
      file.remove_prefix(1);
      continue;
    }
    if (marker == kStartOfScan) break;
    const uint32_t end = 2 + Number(file, 2, 2);
    const std::string_view contents = Part(Part(file, 0, end), 4);
    if (marker == kExifSegment && contents.starts_with(kExifSignature)) {
      parts.exif = contents.substr(kExifSignature.size());
    }
    file = Part(file, end);
  }
  parts.scans = file;
  return parts;
}

// A chunk is a length, a name, the contents and a checksum.
std::string_view PngExif(std::string_view file) {
  for (file = Part(file, 8); !file.empty();) {
    const uint64_t length = Number(file, 0, 4);
    if (Part(file, 4, 4) == "eXIf") return Part(file, 8, length);
    file = Part(file, length + 12);
  }
  return {};
}

// EXIF data is a TIFF header, which points at a count and that many entries of 12 bytes.
uint32_t OrientationCode(std::string_view exif) {
  constexpr uint32_t kOrientationTag = 0x112;
  const ByteOrder order = exif.starts_with("II") ? ByteOrder::kLittle : ByteOrder::kBig;
  const std::string_view directory = Part(exif, Number(exif, 4, 4, order));
  for (uint32_t i = 0; i < Number(directory, 0, 2, order); ++i) {
    const std::string_view entry = Part(directory, 2 + 12 * i);
    if (Number(entry, 0, 2, order) == kOrientationTag) return Number(entry, 8, 2, order);
  }
  return 0;
}

bool IsBmpCutShort(std::string_view file) {
  const auto field = [&](int offset, int size) -> int64_t {
    return static_cast<int32_t>(Number(file, offset, size, ByteOrder::kLittle));
  };
  const bool has_short_fields = field(14, 4) == 12;  // The header of OS/2.
  const int64_t width = has_short_fields ? field(18, 2) : field(18, 4);
  const int64_t height = std::abs(has_short_fields ? field(20, 2) : field(22, 4));
  const int64_t row_bytes = RoundUp(width * field(has_short_fields ? 24 : 28, 2), 32) / 8;
  return row_bytes <= 0 || (std::ssize(file) - field(10, 4)) / row_bytes < height;
}

}  // namespace

Orientation ReadOrientation(std::string_view file) {
  // By EXIF code, from 1.
  constexpr Orientation kOrientations[] = {
      {false, false, false}, {true, false, false}, {true, true, false}, {false, true, false},
      {false, false, true},  {false, true, true},  {true, true, true},  {true, false, true},
  };
  const FileFormat format = IdentifyFile(file);
  uint32_t code = 0;
  if (format == FileFormat::kJpeg) code = OrientationCode(SplitJpeg(file).exif);
  if (format == FileFormat::kPng) code = OrientationCode(PngExif(file));
  return code >= 1 && code <= std::size(kOrientations) ? kOrientations[code - 1] : Orientation();
}

bool IsCutShort(std::string_view file) {
  constexpr std::string_view kEndOfJpeg = "\xff\xd9";
  const FileFormat format = IdentifyFile(file);
  if (format == FileFormat::kBmp) return IsBmpCutShort(file);
  return format == FileFormat::kJpeg &&
         SplitJpeg(file).scans.find(kEndOfJpeg) == std::string_view::npos;
}

}  // namespace nnhal::cli
