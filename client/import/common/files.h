// Reads the files that users name, and tells what they are from their contents.
#pragma once

#include <cstdint>
#include <iosfwd>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "hal/base/unique_fd.h"

namespace nnhal {

// All of a regular file or a pipe, which must hold 1 to `limit` bytes. An error gives the cause but
// not the path.
absl::StatusOr<std::string> ReadFile(const std::string& path, int64_t limit);

// The two halves of that.
struct OpenFile {
  UniqueFd fd;
  int64_t size = 0;  // 0 for a pipe.
};
absl::StatusOr<OpenFile> OpenForReading(const std::string& path);
absl::StatusOr<std::string> ReadAll(const OpenFile& file, int64_t limit);

// The path of the file that this process has mapped at `address`. Empty if there is none.
std::string MappedFileAt(const void* address);

// The formats that nnhal reads, and those that are often given to it by mistake.
enum class FileFormat {
  kUnknown,
  kTflite,
  kNpy,
  kJpeg,
  kPng,
  kBmp,
  kGif,
  kTiff,
  kWebp,
  kHeif,
  kGitLfsPointer,
  kHtml,
  kZip,
  kGzip,
  kHdf5,
  kGguf,
  kSafetensors,
  kOnnx,
};
FileFormat IdentifyFile(std::string_view contents);

// "a PNG picture".
std::ostream& operator<<(std::ostream& stream, FileFormat format);

// "expected `what`, found a zip archive", with advice where there is some.
absl::Status WrongFormat(std::string_view what, FileFormat found);

}  // namespace nnhal
