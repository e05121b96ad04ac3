// The validator's parts. Each may assume that those declared before it have passed.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "hal/base/status.h"
#include "hal/model.h"

namespace nnhal::validation {

// Which prefixes a model's extension table lists.
class ExtensionPrefixes {
 public:
  static absl::StatusOr<ExtensionPrefixes> Check(std::span<const ExtensionNameAndPrefix> table);

  // `code` is an extension's type or operation.
  absl::Status CheckListed(int32_t code) const;

 private:
  std::vector<bool> listed_;
};

absl::Status CheckPools(std::span<const std::shared_ptr<const Memory>> pools);

// Each field is in 0 to 2^32-1.
absl::Status CheckLocationFields(const DataLocation& location);

absl::Status CheckPoolIndex(const DataLocation& location, size_t pool_count);

// `location` lies within `pool`, aligned for `type`.
absl::Status CheckLocationInPool(const DataLocation& location, OperandType type,
                                 const Memory& pool);

// Gives each operand whose type belongs to one of `known` that type's definition, and clears the
// definition of all others. The extension table is valid.
absl::Status DefineExtensionTypes(Model& model, std::span<const Extension> known);

absl::Status CheckOperand(const Model& model, const ExtensionPrefixes& prefixes,
                          const Operand& operand);

// The input and output lists, each operation's signature, and who writes what in which order.
absl::Status CheckSubgraph(const Subgraph& subgraph, const ExtensionPrefixes& prefixes);

// The operands of an IF or WHILE agree with those of its subgraphs.
absl::Status CheckControlFlow(const Model& model, const Subgraph& subgraph,
                              const Operation& operation);

// References reach every subgraph, without a cycle or too much depth.
absl::Status CheckReferences(const Model& model);

// A shape has one way to be declared, so `is_exact` is set only where it is needed.
absl::Status CheckExactness(const OperandInfo& kind, const DeclaredShape& shape);

}  // namespace nnhal::validation
