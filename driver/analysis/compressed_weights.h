// Keeps the analysis from folding weights that a backend can read compressed.
//
// An operation that decompresses a constant is *deferred*, and so are the reshapes and transposes
// of its result. They count as folded, but nothing is computed. Lowering puts them into each graph
// that reads the result, where FuseQuantization or FuseCompressedWeights takes them into the
// reader. The first reader that cannot take them has them folded after all.
#pragma once

#include <cstdint>

#include "absl/status/status.h"
#include "driver/analysis/constant_folder.h"
#include "driver/analysis/quantized_neighbors.h"
#include "driver/analysis/subgraph_facts.h"

namespace nnhal::driver {

// Defers the operation at `index` if it is one of those. Its parameters have been frozen.
bool TryToDefer(SubgraphFacts& facts, int32_t index);

// Folds the operation's deferred inputs, but for weights that it can read compressed. That fails
// only if memory is short. Runs could then do it, but would be slow with no word of why.
absl::Status FoldDeferredInputs(SubgraphFacts& facts, int32_t index,
                                const QuantizedNeighbors& neighbors, ConstantFolder& folder);

// Gives `graph`, which is that operation lowered on its own, the form that the backend will see.
void FuseDeferredInputs(const SubgraphFacts& facts, int32_t index, Graph& graph);

}  // namespace nnhal::driver
