// Finds the names of classes in a CSV file that has a header.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace nnhal::cli {

struct TableRow {
  std::optional<uint32_t> index;
  std::string name;
};

// Whether a column with this title would hold the names.
bool IsTitleOfNames(std::string_view title);

// A row for each line after the first, or none if that is not a header. Fields are separated by
// commas, semicolons or tabs, and may be quoted. Fails if it is unclear which column has the names.
absl::StatusOr<std::vector<TableRow>> ReadLabelTable(std::span<const std::string_view> lines);

}  // namespace nnhal::cli
