// The daemon's configuration file: lines of `name = value`, where the names are those of its flags.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace nnhal::service {

inline constexpr int kConfigVersion = 1;

struct Setting {
  int line = 0;
  std::string name;
  std::string value;  // Never empty.

  bool operator==(const Setting&) const = default;
};

// The settings after `version`, in order. It checks their form, but not their meaning. An error
// names the line, and not the file.
absl::StatusOr<std::vector<Setting>> ParseConfig(std::string_view text);
absl::StatusOr<std::vector<Setting>> ReadConfig(const std::string& path);

}  // namespace nnhal::service
