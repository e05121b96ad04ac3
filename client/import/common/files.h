// Reads the files that users name, and tells what they are from their contents.
#pragma once

#include <cstdint>
#include <iosfwd>
#include <memory>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "hal/base/memory.h"

namespace nnhal {

// All of a regular file or a pipe, which must hold 1 to `limit` bytes. An error gives the cause but
// not the path.
absl::StatusOr<std::string> ReadFile(const std::string& path, int64_t limit);

// The same in read-only shared memory, which a daemon can use as it is.
absl::StatusOr<std::shared_ptr<const Memory>> ReadFileIntoPool(const std::string& path);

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

// "expected `what`, found an ONNX model", with advice where there is some.
absl::Status WrongFormat(std::string_view what, FileFormat found);

}  // namespace nnhal
