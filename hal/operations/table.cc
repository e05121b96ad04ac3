#include "hal/operations/table.h"

#include <algorithm>
#include <ostream>

#include "hal/operations/families.h"

namespace nnhal {

namespace {

std::span<const OperationSpec> Table() {
  // Never destroyed, since other threads may still validate while the process exits.
  static const OperationFamily* const table = [] {
    auto* specs = new OperationFamily;
    for (const auto family : kOperationFamilies) {
      std::ranges::move(family(), std::back_inserter(*specs));
    }
    std::ranges::sort(*specs, {}, &OperationSpec::type);
    std::ranges::move(GeneralForms(*specs), std::back_inserter(*specs));
    std::ranges::sort(*specs, {}, &OperationSpec::type);
    return specs;
  }();
  return *table;
}

}  // namespace

std::span<const OperationSpec> NnapiOperations() { return Table().first(kCoreOperationCount); }
std::span<const OperationSpec> BuiltInOperations() { return Table().subspan(kCoreOperationCount); }

const OperationSpec* FindOperation(OperationType type) {
  const std::span<const OperationSpec> table = Table();
  const auto found = std::ranges::lower_bound(table, type, {}, &OperationSpec::type);
  return found != table.end() && found->type == type ? &*found : nullptr;
}

const OperationSpec* FindOperation(std::string_view name) {
  const std::span<const OperationSpec> table = Table();
  const auto found = std::ranges::find(table, name, &OperationSpec::name);
  return found != table.end() ? &*found : nullptr;
}

std::ostream& operator<<(std::ostream& stream, OperationType type) {
  if (const OperationSpec* spec = FindOperation(type)) return stream << spec->name;
  return stream << (IsExtension(type) ? "extension operation " : "type ")
                << static_cast<int32_t>(type);
}

}  // namespace nnhal
