// Groups the nodes that the provider takes into parts.
#pragma once

#include <string>
#include <vector>

#include "client/integrations/onnxruntime/dataflow.h"
#include "client/integrations/onnxruntime/host_graph.h"

namespace nnhal::provider {

// What becomes of one node.
struct Verdict {
  std::string objection;        // Why it is in no part. It is empty for one that is.
  bool can_be_stepped = false;  // Then it is taken even so, as control_flow.h describes.
};
using Verdicts = std::vector<Verdict>;

// The fewest parts that no path leaves and enters again, in an order in which they can run.
// A node that only serves its neighbours stays with them, so some more may be left.
std::vector<Part> Partition(const Dataflow& flow, const ValueInfos& values, Verdicts& verdicts);

}  // namespace nnhal::provider
