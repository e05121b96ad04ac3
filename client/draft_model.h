// A model under construction, whose constants and subgraphs have no locations yet.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "hal/validation/validated_model.h"

namespace nnhal {

// NNAPI's own threshold between a copied value and one in a pool.
inline constexpr int64_t kLargestCopiedConstant = 128;

struct DraftSubgraph;

// What a constant or a SUBGRAPH operand stands for.
struct OperandContent {
  std::span<const std::byte> bytes;
  std::shared_ptr<const void> owner;     // Of `bytes`, unless they are borrowed.
  std::shared_ptr<const Memory> memory;  // If `bytes` lie in shared memory that can serve as it is.
  std::shared_ptr<const DraftSubgraph> subgraph;
};

struct DraftSubgraph {
  Subgraph graph;                        // Its outputs may still be marked as temporaries.
  std::vector<OperandContent> contents;  // By operand.
};

// Whether the inferred shapes of an operation's results may be declared as exact. If not, all of it
// is NNAPI's, and an empty result stays of unknown size so that any daemon or plug-in takes it.
inline bool MayDeclareExactResults(const Subgraph& subgraph, const Operation& operation) {
  return ExtensionPrefix(static_cast<int32_t>(operation.type)) == kBuiltInPrefix ||
         std::ranges::any_of(operation.inputs,
                             [&](int32_t i) { return subgraph.operands[i].is_exact; });
}

// Removes the operations and operands that no output depends on. Inputs stay.
void RemoveUnused(DraftSubgraph& draft);

// The last change to a model, before it is validated.
using FinishModel = std::function<void(Model&)>;

// Flattens `main` and the subgraphs that it references into one model, and validates it.
// CONSTANT_POOL operands that have no memory yet are copied into one new, sealed pool. Those whose
// bytes lie in `file` stay there instead, unless a daemon would then be sent much that it does not
// need.
absl::StatusOr<ValidatedModel> AssembleModel(const DraftSubgraph& main,
                                             bool relax_float32_to_float16,
                                             const std::shared_ptr<const Memory>& file = nullptr,
                                             const FinishModel& finish = nullptr);

}  // namespace nnhal
