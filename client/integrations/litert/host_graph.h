// One subgraph of the interpreter, as the importer's plain data.
#pragma once

#include <cstdint>
#include <cstdlib>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/import/tflite/source_graph.h"
#include "client/integrations/litert/litert_abi.h"

namespace nnhal::delegate {

// Tensors have LiteRT's indexes. Nodes are numbered by their place in the execution plan, and
// constants borrow from the interpreter's model.
struct HostGraph {
  tflite::SourceGraph source;
  std::vector<int> node_indexes;  // LiteRT's, for each of ours.
  std::map<int, int32_t> places;  // The reverse.
  std::string name;               // What `nnhal status` calls its parts.

  // The subgraph of each composite, by node. The importer does not get to see those.
  std::map<int32_t, int> decompositions;

  // Ours, in execution order.
  std::vector<int32_t> NodesOf(const litert::Subset& subset) const;
};

// Only while the delegate is being applied to `context`.
absl::StatusOr<HostGraph> ReadHostGraph(litert::Context& context);

// Another subgraph of the same interpreter, or null. Its tensors may be read.
const litert::Context* FindSubgraph(litert::Context& context, int index);

// An array as LiteRT makes them, so that it can free it. Null if there is no memory.
using OwnedIntArray = std::unique_ptr<litert::IntArray, decltype(&std::free)>;
OwnedIntArray NewIntArray(std::span<const int> values);

}  // namespace nnhal::delegate
