#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/integrations/onnxruntime/api.h"
#include "client/integrations/onnxruntime/host_graph.h"
#include "client/integrations/onnxruntime/kernel.h"
#include "client/integrations/onnxruntime/settings.h"

namespace nnhal::provider {

// The execution provider of one session. For each graph, subgraphs first, ONNX Runtime asks which
// nodes it takes, and then has it compile those. A part of a subgraph waits, since the node that
// has the subgraph may yet go into a part itself, with all that is in it.
class Provider : public OrtEp {
 public:
  // Checks the provider's options among the session's, and connects to the daemons.
  static absl::StatusOr<std::unique_ptr<Provider>> Create(const OrtSessionOptions* options);

  Provider(Settings settings, Owned<OrtKernelRegistry> control_flow);

 private:
  absl::Status Claim(const OrtGraph* graph, OrtEpGraphSupportInfo* claims);
  absl::Status FailLater(absl::Status failure, const OrtGraph* graph,
                         OrtEpGraphSupportInfo* claims);
  absl::StatusOr<std::vector<Kernel::Maker>> Accept(std::span<const OrtGraph*> graphs,
                                                    std::span<const OrtNode*> fused_nodes);
  absl::StatusOr<onnx::Source> ReadPart(const OrtGraph* graph, const onnx::Node& fused);
  absl::StatusOr<CompiledModel> CompileInnerPart(const std::string& name);

  const Settings settings_;
  const Owned<OrtKernelRegistry> control_flow_;
  InnerParts inner_parts_;  // Those that still wait.

  bool has_parts_ = false;
  absl::Status failure_;

  // Of the graph that was claimed last.
  std::string model_path_;
  bool is_subgraph_ = false;
  ValueInfos values_;
};

}  // namespace nnhal::provider
