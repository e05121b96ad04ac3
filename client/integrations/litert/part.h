// The nodes of a subgraph that become one model.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "client/import/tflite/source_graph.h"
#include "client/loaded_model.h"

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

// At the shapes that `graph` gives the inputs. LiteRT needs those of the outputs before the run, so
// it is an error if they do not follow.
absl::StatusOr<LoadedModel> LowerPart(const tflite::SourceGraph& graph, const Part& part);

}  // namespace nnhal::delegate
