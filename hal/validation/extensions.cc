#include <algorithm>
#include <string_view>
#include <unordered_map>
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

absl::Status DefineExtensionTypes(Model& model, std::span<const Extension> known) {
  std::unordered_map<int32_t, const Extension*> by_prefix;
  for (const auto& [name, prefix] : model.extensions) {
    const auto extension = std::ranges::find(known, name, &Extension::name);
    if (extension != known.end()) by_prefix[prefix] = &*extension;
  }
  for (int64_t index = kMainSubgraph; index < std::ssize(model.referenced); ++index) {
    auto& operands = (index == kMainSubgraph ? model.main : model.referenced[index]).operands;
    for (size_t i = 0; i < operands.size(); ++i) {
      operands[i].extension = {};
      const auto code = static_cast<int32_t>(operands[i].type);
      const auto found = by_prefix.find(ExtensionPrefix(code));
      if (found == by_prefix.end() || IsBuiltIn(operands[i].type)) continue;
      const auto& [name, types] = *found->second;
      const auto id = static_cast<uint16_t>(code);
      const auto type = std::ranges::find(types, id, &ExtensionOperandType::id);
      if (type == types.end()) {
        return InvalidArgument(SubgraphLabel(index), ": operand ", i, ": extension ", name,
                               " has no operand type ", id);
      }
      operands[i].extension = *type;
    }
  }
  return absl::OkStatus();
}

}  // namespace nnhal::validation
