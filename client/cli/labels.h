// The names of a classifier's classes.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace nnhal::cli {

class Labels {
 public:
  // One label on each line, in UTF-8, or in UTF-16 with a byte order mark. Either all lines start
  // with their index, or none does.
  static absl::StatusOr<Labels> Parse(std::string_view file);

  // A name for each of `classes` classes, or nothing if the file is not about that many. The count
  // settles whether blank lines stand for classes, and whether indexes start at 0 or 1. A class
  // that the file skips has an empty name.
  std::optional<std::vector<std::string>> For(int64_t classes) const;

  // Of the lines that are not blank.
  int64_t count() const { return std::ssize(lines_); }

 private:
  struct Line {
    int64_t position;  // Counting blank lines.
    std::string text;
  };

  std::optional<std::vector<std::string>> ByIndex(int64_t classes) const;

  std::vector<Line> lines_;
};

}  // namespace nnhal::cli
