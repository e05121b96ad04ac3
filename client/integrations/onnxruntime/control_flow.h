// An If, Loop or Scan that cannot be in a part may still have subgraphs that the provider runs
// whole. It then takes the node too, with the kernels that ONNX Runtime lends for this: they step
// through it in this process, and call the subgraphs' parts.
#pragma once

#include "absl/status/statusor.h"
#include "client/integrations/onnxruntime/api.h"
#include "client/integrations/onnxruntime/host_graph.h"

namespace nnhal::provider {

absl::StatusOr<Owned<OrtKernelRegistry>> RegisterControlFlow();

// Whether it is such a node.
absl::StatusOr<bool> CanStepThrough(const HostGraph& graph, size_t node);

}  // namespace nnhal::provider
