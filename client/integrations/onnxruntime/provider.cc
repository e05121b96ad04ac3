#include "client/integrations/onnxruntime/provider.h"

#include <algorithm>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "client/integrations/onnxruntime/compilation.h"
#include "client/integrations/onnxruntime/control_flow.h"
#include "client/integrations/onnxruntime/selection.h"
#include "client/integrations/onnxruntime/stored_source.h"
#include "client/transport/log.h"

namespace nnhal::provider {
namespace {

absl::StatusOr<Settings> ReadSettings(const OrtSessionOptions* session) {
  NNHAL_ASSIGN_OR_RETURN(OrtKeyValuePairs* const entries,
                         Get(Api().GetSessionOptionsConfigEntries, session));
  const Owned<OrtKeyValuePairs> owned(entries, Api().ReleaseKeyValuePairs);
  const char* const* keys = nullptr;
  const char* const* values = nullptr;
  size_t count = 0;
  Api().GetKeyValuePairs(entries, &keys, &values, &count);
  const std::string prefix = "ep." + absl::AsciiStrToLower(kProviderName) + ".";
  std::vector<HostOption> options;
  for (size_t i = 0; i < count; ++i) {
    const std::string_view key = keys[i];
    if (key.starts_with(prefix)) options.emplace_back(key.substr(prefix.size()), values[i]);
  }
  NNHAL_ASSIGN_OR_RETURN(const size_t precision,
                         FindChoice(options, "precision", {"exact", "reduced"}));
  NNHAL_ASSIGN_OR_RETURN(HostSettings common, ApplyHostOptions(options, "precision"));
  return Settings{std::move(common), static_cast<Precision>(precision)};
}

absl::StatusOr<Verdicts> FirstVerdicts(const HostGraph& graph) {
  Verdicts verdicts(graph.handles.size());
  for (size_t node = 0; node < verdicts.size(); ++node) {
    NNHAL_ASSIGN_OR_RETURN(const std::string_view owner, OwnerOf(graph.handles[node]));
    if (owner.empty()) {
      NNHAL_ASSIGN_OR_RETURN(verdicts[node].can_be_stepped, CanStepThrough(graph, node));
    } else {
      verdicts[node].objection = Text(owner, " has it already");
    }
  }
  return verdicts;
}

void Log(const HostGraph& graph, bool is_subgraph, const Selection& selection) {
  const std::vector<onnx::Node>& nodes = graph.source.graph.nodes;
  LogIfAsked("took ", std::ranges::count(selection.verdicts, "", &Verdict::objection), " of ",
             Counted(std::ssize(nodes), "node"), is_subgraph ? " of a subgraph" : "", " in ",
             Counted(std::ssize(selection.parts), "part"));
  for (size_t i = 0; i < nodes.size(); ++i) {
    const auto& [objection, can_be_stepped] = selection.verdicts[i];
    if (objection.empty()) continue;
    LogIfAsked(
        onnx::NodeLabel(nodes[i]),
        can_be_stepped ? " is stepped through in this process: " : " is left to ONNX Runtime: ",
        objection);
  }
}

absl::Status Report(const HostGraph& graph, const Selection& selection,
                    OrtEpGraphSupportInfo* claims) {
  const OrtNodeFusionOptions fusion = {kApiVersion, /*drop_constant_initializers=*/true};
  for (const Part& part : selection.parts) {
    std::vector<const OrtNode*> nodes(part.size());
    std::ranges::transform(part, nodes.begin(), [&](size_t node) { return graph.handles[node]; });
    NNHAL_RETURN_IF_ERROR(Check(
        EpApi().EpGraphSupportInfo_AddNodesToFuse(claims, nodes.data(), nodes.size(), &fusion)));
  }
  for (size_t node = 0; node < graph.handles.size(); ++node) {
    const auto& [objection, can_be_stepped] = selection.verdicts[node];
    if (objection.empty() || !can_be_stepped) continue;
    NNHAL_RETURN_IF_ERROR(
        Check(EpApi().EpGraphSupportInfo_AddSingleNode(claims, graph.handles[node])));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::unique_ptr<Provider>> Provider::Create(const OrtSessionOptions* options) {
  NNHAL_ASSIGN_OR_RETURN(Settings settings, ReadSettings(options));
  NNHAL_ASSIGN_OR_RETURN(Owned<OrtKernelRegistry> control_flow, RegisterControlFlow());
  return std::make_unique<Provider>(std::move(settings), std::move(control_flow));
}

Provider::Provider(Settings settings, Owned<OrtKernelRegistry> control_flow)
    : OrtEp{kApiVersion}, settings_(std::move(settings)), control_flow_(std::move(control_flow)) {
  GetName = [](const OrtEp*) noexcept { return kProviderName; };
  GetKernelRegistry = [](OrtEp* self, const OrtKernelRegistry** registry) noexcept -> OrtStatus* {
    *registry = static_cast<Provider*>(self)->control_flow_.get();
    return nullptr;
  };
  GetCapability = [](OrtEp* self, const OrtGraph* graph, OrtEpGraphSupportInfo* claims) noexcept {
    return Answer([&] {
      auto& provider = *static_cast<Provider*>(self);
      const absl::Status status = Check(Answer([&] { return provider.Claim(graph, claims); }));
      return status.ok() ? status : provider.FailLater(status, graph, claims);
    });
  };
  Compile = [](OrtEp* self, const OrtGraph** graphs, const OrtNode** fused_nodes, size_t count,
               OrtNodeComputeInfo** kernels, OrtNode** /*context_nodes*/) noexcept {
    return Answer([&]() -> absl::Status {
      NNHAL_ASSIGN_OR_RETURN(
          std::vector<Kernel::Maker> makers,
          static_cast<Provider*>(self)->Accept({graphs, count}, {fused_nodes, count}));
      for (size_t i = 0; i < count; ++i)
        kernels[i] = std::make_unique<Kernel>(std::move(makers[i])).release();
      return absl::OkStatus();
    });
  };
  ReleaseNodeComputeInfos = [](OrtEp*, OrtNodeComputeInfo** kernels, size_t count) noexcept {
    for (OrtNodeComputeInfo* kernel : std::span(kernels, count))
      delete static_cast<Kernel*>(kernel);
  };
}

absl::Status Provider::Claim(const OrtGraph* graph, OrtEpGraphSupportInfo* claims) {
  NNHAL_ASSIGN_OR_RETURN(const OrtNode* parent, Get(Api().Graph_GetParentNode, graph));
  NNHAL_ASSIGN_OR_RETURN(model_path_, Get(Api().Graph_GetModelPath, graph));
  is_subgraph_ = parent != nullptr;
  // An older one gives the parts of each call the same names, and then finds them in conflict.
  if (RuntimeIsOlderThan("1.24.4") && (is_subgraph_ || has_parts_)) return absl::OkStatus();
  NNHAL_ASSIGN_OR_RETURN(const HostGraph host, ReadHostGraph(graph, inner_parts_));
  NNHAL_ASSIGN_OR_RETURN(Verdicts verdicts, FirstVerdicts(host));
  NNHAL_ASSIGN_OR_RETURN(Selection selection, SelectNodes(host, settings_, std::move(verdicts)));
  Log(host, is_subgraph_, selection);
  values_ = selection.parts.empty() ? ValueInfos() : std::move(selection.values);
  return Report(host, selection, claims);
}

// ONNX Runtime would only log the error, and run the model itself. So this takes some node, and the
// error comes from compiling that.
absl::Status Provider::FailLater(absl::Status failure, const OrtGraph* graph,
                                 OrtEpGraphSupportInfo* claims) {
  failure_ = std::move(failure);
  NNHAL_ASSIGN_OR_RETURN(const auto nodes,
                         List(Api().Graph_GetNumNodes, Api().Graph_GetNodes, graph));
  for (const OrtNode* node : nodes) {
    NNHAL_ASSIGN_OR_RETURN(const std::string_view owner, OwnerOf(node));
    if (owner.empty())
      return Check(EpApi().EpGraphSupportInfo_AddNodesToFuse(claims, &node, 1, nullptr));
  }
  return failure_;
}

absl::StatusOr<std::vector<Kernel::Maker>> Provider::Accept(std::span<const OrtGraph*> graphs,
                                                            std::span<const OrtNode*> fused_nodes) {
  NNHAL_RETURN_IF_ERROR(failure_);
  has_parts_ = true;
  std::vector<Kernel::Maker> makers;
  std::vector<onnx::Source> ready;
  for (size_t i = 0; i < graphs.size(); ++i) {
    NNHAL_ASSIGN_OR_RETURN(const onnx::Node fused, ReadOutline(fused_nodes[i]));
    NNHAL_ASSIGN_OR_RETURN(onnx::Source part, ReadPart(graphs[i], fused));
    if (is_subgraph_) {
      const std::string name = onnx::OperatorName(fused);
      inner_parts_[name] = std::make_shared<const onnx::Source>(WithOwnBytes(std::move(part)));
      makers.emplace_back([this, name] { return CompileInnerPart(name); });
    } else {
      ready.push_back(std::move(part));
    }
  }
  values_ = ValueInfos();
  NNHAL_ASSIGN_OR_RETURN(const auto models, CompileParts(ready, model_path_, settings_));
  for (const CompiledModel& model : models) makers.emplace_back([model] { return model; });
  return makers;
}

absl::StatusOr<onnx::Source> Provider::ReadPart(const OrtGraph* graph, const onnx::Node& fused) {
  NNHAL_ASSIGN_OR_RETURN(HostGraph host, ReadHostGraph(graph, inner_parts_));
  for (const std::string& name : host.inner_parts) inner_parts_.erase(name);
  onnx::Graph& part = host.source.graph;
  part.outputs.clear();
  for (const std::string& name : fused.inputs) part.inputs.push_back(values_.at(name));
  for (const std::string& name : fused.outputs) part.outputs.push_back(values_.at(name));
  return std::move(host.source);
}

absl::StatusOr<CompiledModel> Provider::CompileInnerPart(const std::string& name) {
  const std::shared_ptr<const onnx::Source> part = std::move(inner_parts_.at(name));
  NNHAL_ASSIGN_OR_RETURN(const auto models, CompileParts({part.get(), 1}, model_path_, settings_));
  return models.front();
}

}  // namespace nnhal::provider
