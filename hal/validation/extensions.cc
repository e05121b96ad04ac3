#include <algorithm>
#include <string_view>
#include <unordered_set>

#include "hal/limits.h"
#include "hal/validation/rules.h"

namespace nnhal::validation {
namespace {

constexpr int32_t kPrefixCount = 1 << 15;

bool IsWellFormed(std::string_view name) {
  const auto allowed = [](char c) {
    return (c >= 'a' && c <= 'z') || (c >= '0' && c <= '9') || c == '_' || c == '.';
  };
  return std::ssize(name) <= kMaxExtensionNameBytes && std::ranges::all_of(name, allowed) &&
         name.find('.') != std::string_view::npos;
}

}  // namespace

absl::StatusOr<ExtensionPrefixes> ExtensionPrefixes::Check(
    std::span<const ExtensionNameAndPrefix> table) {
  ExtensionPrefixes prefixes;
  prefixes.listed_.resize(kPrefixCount);
  std::unordered_set<std::string_view> names;
  for (const auto& [name, prefix] : table) {
    if (!IsWellFormed(name)) {
      return InvalidArgument("extension name ", Quoted(name), " must be at most ",
                             kMaxExtensionNameBytes, " of a-z, 0-9, _ and ., with at least one .");
    }
    if (prefix < 1 || prefix >= kPrefixCount) {
      return InvalidArgument("extension ", name, ": its prefix must be 1 to ", kPrefixCount - 1,
                             ", got ", prefix);
    }
    if (!names.insert(name).second) return InvalidArgument("extension ", name, " is listed twice");
    if (prefixes.listed_[prefix]) {
      return InvalidArgument("extension prefix ", prefix, " is listed twice");
    }
    prefixes.listed_[prefix] = true;
  }
  return prefixes;
}

absl::Status ExtensionPrefixes::CheckListed(int32_t code) const {
  if (listed_[ExtensionPrefix(code)]) return absl::OkStatus();
  return InvalidArgument("extension prefix ", ExtensionPrefix(code),
                         " is not in the model's table");
}

}  // namespace nnhal::validation
