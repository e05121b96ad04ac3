#include "client/extensions.h"

#include <algorithm>
#include <map>
#include <mutex>

#include "hal/base/status.h"
#include "hal/device/options.h"
#include "hal/operations/built_in.h"

namespace nnhal {
namespace {

struct Registry {
  std::mutex mutex;
  std::vector<std::string> names;  // By prefix, from 1.
};

Registry& TheRegistry() {
  static auto* const registry = new Registry;
  return *registry;
}

}  // namespace

absl::StatusOr<int32_t> ExtensionCodeFor(const std::string& name, uint16_t id) {
  if (IsBuiltInExtension(name)) return ExtensionCode(kBuiltInPrefix, id);
  auto& [mutex, names] = TheRegistry();
  const std::scoped_lock lock(mutex);
  const auto prefix = static_cast<int32_t>(std::ranges::find(names, name) - names.begin()) + 1;
  if (prefix > std::ssize(names)) {
    if (prefix == kBuiltInPrefix) return OverLimit("this process has named too many extensions");
    NNHAL_RETURN_IF_ERROR(
        ValidateOptions(ExecuteOptions{.hints = {.extensions = {{name, prefix}}}}));
    names.push_back(name);
  }
  return ExtensionCode(prefix, id);
}

absl::StatusOr<std::string> ExtensionNameOf(int32_t code) {
  if (ExtensionPrefix(code) == kBuiltInPrefix) return std::string(kBuiltInExtension);
  auto& [mutex, names] = TheRegistry();
  const std::scoped_lock lock(mutex);
  const int32_t prefix = ExtensionPrefix(code);
  if (prefix >= 1 && prefix <= std::ssize(names)) return names[prefix - 1];
  return InvalidArgument(code, " is not the code of an extension that this process has named");
}

absl::StatusOr<OperandInfo> ExtensionOperand(const Extension& extension, uint16_t id,
                                             Dimensions shape) {
  const auto type = std::ranges::find(extension.operand_types, id, &ExtensionOperandType::id);
  if (type == extension.operand_types.end()) {
    return InvalidArgument("extension ", Quoted(extension.name), " has no operand type ", id);
  }
  NNHAL_ASSIGN_OR_RETURN(const int32_t code, ExtensionCodeFor(extension.name, id));
  return OperandInfo{.type = OperandType{code}, .dimensions = std::move(shape), .extension = *type};
}

absl::Status AddHint(Hints& hints, const std::string& extension, uint16_t id,
                     std::span<const std::byte> value) {
  NNHAL_ASSIGN_OR_RETURN(const int32_t token, ExtensionCodeFor(extension, id));
  ExecuteOptions changed = {.hints = hints};
  changed.hints.values.push_back({token, {value.begin(), value.end()}});
  if (std::ranges::count(hints.extensions, extension, &ExtensionNameAndPrefix::name) == 0) {
    changed.hints.extensions.push_back({extension, ExtensionPrefix(token)});
  }
  NNHAL_RETURN_IF_ERROR(ValidateOptions(changed));
  hints = std::move(changed.hints);
  return absl::OkStatus();
}

absl::StatusOr<std::vector<Extension>> ListExtensions(Model& model) {
  std::map<int32_t, std::vector<ExtensionOperandType>> types_by_prefix;
  for (int64_t index = kMainSubgraph; index < std::ssize(model.referenced); ++index) {
    const Subgraph& subgraph = SubgraphAt(model, index);
    for (const Operation& operation : subgraph.operations) {
      if (IsExtension(operation.type)) {
        types_by_prefix.try_emplace(ExtensionPrefix(static_cast<int32_t>(operation.type)));
      }
    }
    for (const Operand& operand : subgraph.operands) {
      if (!IsExtension(operand.type)) continue;
      auto& types = types_by_prefix[ExtensionPrefix(static_cast<int32_t>(operand.type))];
      if (IsVendorType(operand.type) && std::ranges::count(types, operand.extension) == 0) {
        types.push_back(operand.extension);
      }
    }
  }
  std::vector<Extension> extensions;
  for (auto& [prefix, types] : types_by_prefix) {
    NNHAL_ASSIGN_OR_RETURN(const std::string name, ExtensionNameOf(ExtensionCode(prefix, 0)));
    model.extensions.push_back({name, prefix});
    extensions.push_back({name, std::move(types)});
  }
  return extensions;
}

}  // namespace nnhal
