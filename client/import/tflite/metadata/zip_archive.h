// The zip archive in which a .tflite file carries other files, after its FlatBuffer.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace nnhal::tflite {

class ZipArchive {
 public:
  // `file` must outlive the result. `limit` is for all that is extracted, together.
  static absl::StatusOr<ZipArchive> AtEndOf(std::span<const std::byte> file, int64_t limit);

  // A file that is stored or deflated. One that would pass the limit is ResourceExhausted before
  // any of it is expanded. An error does not name the file.
  absl::StatusOr<std::string> Extract(std::string_view name);

 private:
  std::string_view contents_;  // From where the offsets count, up to the directory.
  std::map<std::string_view, std::string_view> entries_;  // Of the directory, by name.
  int64_t limit_ = 0;
  int64_t spent_ = 0;
};

}  // namespace nnhal::tflite
