// What an operation was in the file that it came from. It travels with the operation, into the
// steps of a plan, over the wire and through the passes, so that whoever reports on it can use the
// user's terms. It has no effect on any result.
#pragma once

#include <cstdint>
#include <string>

#include "hal/model.h"

namespace nnhal {

// Of each of the texts below.
inline constexpr int64_t kMaxSourceTextBytes = 512;

// The operations that one node became share one. The texts are one line of UTF-8.
struct SourceNode {
  std::string label;  // node 29 (GATHER) "embeddings/positions".

  // What a failure of the node can be traced to, if anything: the shape of input 0 "ids".
  std::string suspects;

  // The file's numbers. The graph that the user asked for needs none.
  static constexpr int32_t kMainGraph = -1;
  int32_t graph = kMainGraph;
  int32_t number = 0;

  bool operator==(const SourceNode&) const = default;
};

// The context of a failure that a run's inputs have caused: the label, and any suspects.
std::string FaultLabel(const SourceNode& node);
std::string FaultLabel(const Subgraph& subgraph, int32_t operation);

// The context of an error within a subgraph: its SubgraphLabel, or nothing if it came from a file,
// since the nodes' labels then say where they are.
std::string SubgraphContext(const Subgraph& subgraph, int64_t index);

}  // namespace nnhal
