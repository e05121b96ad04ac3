// Decides which nodes the provider takes.
#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "client/integrations/onnxruntime/host_graph.h"
#include "client/integrations/onnxruntime/partition.h"
#include "client/integrations/onnxruntime/settings.h"

namespace nnhal::provider {

struct Selection {
  std::vector<Part> parts;
  Verdicts verdicts;

  // The graph's, with the types and shapes that the importer has found and ONNX Runtime has not.
  ValueInfos values;
};

// Each part can be lowered by itself, and for each of its operations there is a device. Nodes with
// an objection already are in none. It fails only if a daemon does.
absl::StatusOr<Selection> SelectNodes(const HostGraph& graph, const Settings& settings,
                                      Verdicts verdicts);

}  // namespace nnhal::provider
