#include "driver/analysis/extension_codes.h"

#include <algorithm>

#include "hal/operations/built_in.h"

namespace nnhal::driver {

ExtensionCodes::ExtensionCodes(std::span<const ExtensionNameAndPrefix> table,
                               std::span<const Extension> supported)
    : supported_(supported) {
  for (const Extension& extension : supported) {
    const auto entry = std::ranges::find(table, extension.name, &ExtensionNameAndPrefix::name);
    prefixes_.push_back(entry != table.end() ? entry->prefix : 0);
  }
}

std::optional<int32_t> ExtensionCodes::Translate(int32_t code) const {
  if (ExtensionPrefix(code) <= 0) return code;
  const auto found = std::ranges::find(prefixes_, ExtensionPrefix(code));
  if (found != prefixes_.end()) {
    return ExtensionCode(found - prefixes_.begin() + 1, static_cast<uint16_t>(code));
  }
  if (IsVendorOperation(OperationType{code})) return std::nullopt;
  return code;
}

std::optional<OperandInfo> ExtensionCodes::Translate(const OperandInfo& operand) const {
  if (!IsVendorType(operand.type)) return operand;
  const std::optional<int32_t> code = Translate(static_cast<int32_t>(operand.type));
  if (!code || ExtensionPrefix(*code) == kBuiltInPrefix ||
      std::ranges::count(supported_[ExtensionPrefix(*code) - 1].operand_types, operand.extension) ==
          0) {
    return std::nullopt;
  }
  OperandInfo translated = operand;
  translated.type = static_cast<OperandType>(*code);
  return translated;
}

std::vector<Hint> TranslateHints(const Hints& hints, std::span<const Extension> supported) {
  std::vector<Hint> translated;
  if (hints.values.empty()) return translated;
  const ExtensionCodes codes(hints.extensions, supported);
  for (const auto& [token, value] : hints.values) {
    const std::optional<int32_t> code = codes.Translate(token);
    const int32_t prefix = ExtensionPrefix(code.value_or(0));
    if (prefix > 0 && prefix != kBuiltInPrefix) translated.push_back({*code, value});
  }
  return translated;
}

}  // namespace nnhal::driver
