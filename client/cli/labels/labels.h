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
  // One label on each line, or a CSV table with a header, in UTF-8, or in UTF-16 with a byte order
  // mark. Either all lines start with their index, or none does.
  static absl::StatusOr<Labels> Parse(std::string_view file);

  // A name for each of `classes` classes, or nothing if the file is not about that many. The count
  // settles whether blank lines stand for classes, whether indexes start at 0 or 1, and whether the
  // file and the model differ by a background class. A class that the file skips has an empty name.
  std::optional<std::vector<std::string>> For(int64_t classes) const;

  // If the file is off by one: the likely cause, to follow a message. Otherwise empty.
  std::string Advice(int64_t classes) const;

  // Of the lines that are not blank, without a table's header.
  int64_t count() const { return std::ssize(lines_); }

 private:
  struct Line {
    int64_t position;  // Counting blank lines.
    std::string text;
    std::optional<uint32_t> index;  // If the line seems to have one.
    size_t name_offset = 0;         // Of what follows that in `text`.
  };

  static Line ParseLine(int64_t position, std::string_view text);

  std::optional<std::vector<std::string>> ByIndex(int64_t classes) const;
  std::optional<std::vector<std::string>> ByPosition(int64_t classes) const;
  std::optional<std::vector<std::string>> Exactly(int64_t classes) const;

  std::vector<Line> lines_;
};

}  // namespace nnhal::cli
