#include "client/import/common/files.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <fstream>
#include <ostream>
#include <sstream>

#include "hal/base/byte_size.h"
#include "hal/base/status.h"

namespace nnhal {
namespace {

using std::string_view_literals::operator""sv;  // NOLINT(misc-unused-using-decls): it is used.
using enum FileFormat;

struct Format {
  FileFormat format;
  std::string_view name;
  std::string_view signature;  // Empty if it takes more than that to tell.
  size_t offset = 0;
  std::string_view advice;
};
constexpr Format kFormats[] = {
    {kUnknown, "a file of an unknown kind"},
    {kTflite, "a .tflite model", "TFL3", 4},
    {kNpy, "a NumPy array", "\x93NUMPY"},
    {kJpeg, "a JPEG picture", "\xff\xd8\xff"},
    {kPng, "a PNG picture", "\x89PNG"},
    {kBmp, "a BMP picture"},
    {kGif, "a GIF picture", "GIF8"},
    {kTiff, "a TIFF picture", "II*\0"sv},
    {kTiff, "a TIFF picture", "MM\0*"sv},
    {kWebp, "a WebP picture", "WEBP", 8},
    {kHeif, "a HEIF or AVIF picture, or a video", "ftyp", 4},
    {kGitLfsPointer, "a Git LFS pointer", "version https://git-lfs", 0,
     "`git lfs pull` fetches the real file"},
    {kHtml, "an HTML page", "", 0, "download the file itself, not the page that shows it"},
    {kZip, "a zip archive", "PK\x03\x04"},
    {kGzip, "a gzip archive", "\x1f\x8b"},
    {kHdf5, "an HDF5 file, such as a Keras model", "\x89HDF"},
    {kGguf, "a GGUF model", "GGUF"},
    {kSafetensors, "a safetensors file", "\0\0\0\0{\""sv, 4},
    {kOnnx, "an ONNX model"},
};

const Format& Describe(FileFormat format) {
  return *std::ranges::find(kFormats, format, &Format::format);
}

// "BM" alone could start a text, which would not have a zero in the size of its second header.
bool IsBmp(std::string_view contents) {
  return contents.starts_with("BM") && contents.size() > 17 && contents[17] == 0;
}

bool IsHtml(std::string_view contents) {
  std::string start(contents.substr(0, 256));
  for (char& letter : start) letter += letter >= 'A' && letter <= 'Z' ? 'a' - 'A' : 0;
  const size_t first = start.find_first_not_of(" \t\r\n\xef\xbb\xbf");
  return first != std::string::npos && start[first] == '<' &&
         (start.find("html") != std::string::npos || start.find("<head") != std::string::npos);
}

// ONNX has no signature. It is a protocol buffer that opens with a small version number in field 1,
// followed by one of the fields 2 to 8.
bool IsOnnx(std::string_view contents) {
  return contents.size() > 2 && contents[0] == '\x08' && contents[1] > 0 && contents[1] < 32 &&
         "\x12\x1a\x22\x28\x32\x3a\x42"sv.find(contents[2]) != std::string_view::npos;
}

}  // namespace

absl::StatusOr<OpenFile> OpenForReading(const std::string& path) {
  UniqueFd fd(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOCTTY));
  struct stat file = {};
  if (!fd.valid() || fstat(fd.get(), &file) != 0) return SystemError("cannot open it");
  if (!S_ISREG(file.st_mode) && !S_ISFIFO(file.st_mode)) {
    return InvalidArgument("expected a file, found a ",
                           S_ISDIR(file.st_mode) ? "folder" : "device");
  }
  return OpenFile{std::move(fd), file.st_size};
}

absl::StatusOr<std::string> ReadAll(const OpenFile& file, int64_t limit) {
  std::string contents;
  int64_t size = 0;
  while (std::max(size, file.size) <= limit) {
    if (size == std::ssize(contents)) {
      // The spare byte lets a regular file end without another allocation.
      contents.resize(std::min(std::max(file.size, 2 * size), limit) + 1);
    }
    const ssize_t count = read(file.fd.get(), contents.data() + size, contents.size() - size);
    if (count < 0 && errno != EINTR) return SystemError("cannot read it");
    if (count == 0) {
      if (size == 0) return InvalidArgument("the file is empty");
      contents.resize(size);
      return contents;
    }
    size += std::max<ssize_t>(count, 0);
  }
  return OverLimit("the file is above the limit of ", SizeText(limit));
}

absl::StatusOr<std::string> ReadFile(const std::string& path, int64_t limit) {
  NNHAL_ASSIGN_OR_RETURN(const OpenFile file, OpenForReading(path));
  return ReadAll(file, limit);
}

std::string MappedFileAt(const void* address) {
  const auto wanted = reinterpret_cast<uintptr_t>(address);
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);) {
    uintptr_t begin = 0;
    uintptr_t end = 0;
    char dash = 0;
    std::istringstream(line) >> std::hex >> begin >> dash >> end;
    if (wanted < begin || wanted >= end) continue;
    const size_t path = line.find('/');
    return path != std::string::npos ? line.substr(path) : "";
  }
  return "";
}

FileFormat IdentifyFile(std::string_view contents) {
  for (const Format& format : kFormats) {
    if (!format.signature.empty() && contents.size() > format.offset &&
        contents.substr(format.offset).starts_with(format.signature)) {
      return format.format;
    }
  }
  if (IsBmp(contents)) return kBmp;
  if (IsHtml(contents)) return kHtml;
  return IsOnnx(contents) ? kOnnx : kUnknown;
}

std::ostream& operator<<(std::ostream& stream, FileFormat format) {
  return stream << Describe(format).name;
}

absl::Status WrongFormat(std::string_view what, FileFormat found) {
  const std::string_view advice = Describe(found).advice;
  return InvalidArgument("expected ", what, ", found ", found, advice.empty() ? "" : "; ", advice);
}

}  // namespace nnhal
