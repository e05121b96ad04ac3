// Which of VAR_HANDLE's variables a graph works on, itself or through the graphs that it calls.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/import/tflite/source_graph.h"

namespace nnhal::tflite {

// What a VAR_HANDLE node names.
absl::StatusOr<std::string> ResourceName(const Node& handle);

// For each of a list of tensors: the variable that it is the handle of, if any.
using Handles = std::vector<std::optional<std::string>>;

struct VariableUse {
  std::set<std::string> used;  // Read or assigned.
  std::set<std::string> assigned;
  std::multimap<std::string, const Tensor*> values;  // What is read from each, or assigned to it.
};

// What CALL_ONCE does is left out, and so is whatever is malformed. Each node that is visited costs
// one of `steps`, and the search ends when they run out.
VariableUse FindVariableUse(std::span<const SourceGraph> graphs, int32_t graph,
                            const Handles& inputs, int64_t& steps);

}  // namespace nnhal::tflite
