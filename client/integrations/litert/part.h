// The nodes of a subgraph that become one model.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "client/import/tflite/source_graph.h"
#include "hal/validation/validated_model.h"

namespace nnhal::delegate {

// By tensor: the node that computes it from constants alone, as DEQUANTIZE does float16 weights,
// or kNoNode.
using ConstantSources = std::vector<int32_t>;
inline constexpr int32_t kNoNode = -1;

struct Part {
  std::vector<int32_t> nodes;  // In execution order.
  std::vector<int32_t> inputs;
  std::vector<int32_t> outputs;
};

// The part that runs `nodes` for the sake of `results`. It has its own copy of every node that
// makes a constant for them, so that weights never become inputs. A variable tensor is both an
// input and an output.
Part MakePart(const tflite::SourceGraph& graph, const ConstantSources& sources,
              std::span<const int32_t> nodes, std::span<const int32_t> results);

// `shapes` has an entry for each input, or none for those of `graph`, with its open sizes open.
absl::StatusOr<ValidatedModel> LowerPart(const tflite::SourceGraph& graph, const Part& part,
                                         std::span<const DeclaredShape> shapes = {});

}  // namespace nnhal::delegate
