#include "client/integrations/onnxruntime/control_flow.h"

#include <algorithm>
#include <string_view>

namespace nnhal::provider {
namespace {

absl::Status Concatenate(std::span<const OrtValue* const> rows, std::byte* output, size_t size) {
  for (const OrtValue* row : rows) {
    NNHAL_ASSIGN_OR_RETURN(const TensorView view, View(row));
    if (view.bytes.size() * rows.size() != size) {
      return InvalidArgument("a scan output must have the same shape in each pass");
    }
    output = std::copy_n(view.bytes.data(), view.bytes.size(), output);
  }
  return absl::OkStatus();
}

absl::Status Transpose(std::span<const size_t> order, const OrtValue* input, OrtValue* output) {
  NNHAL_ASSIGN_OR_RETURN(const TensorView from, View(input));
  void* data = nullptr;
  NNHAL_RETURN_IF_ERROR(Check(Api().GetTensorMutableData(output, &data)));
  const int64_t count = ElementCount(from.shape);
  if (count == 0) return absl::OkStatus();
  const int64_t width = std::ssize(from.bytes) / count;
  Dimensions strides;
  for (const size_t axis : order)
    strides.push_back(ElementCount(std::span(from.shape).subspan(axis + 1)));
  for (int64_t target = 0; target < count; ++target) {
    int64_t source = 0;
    for (int64_t rest = target, axis = std::ssize(order); axis-- > 0;
         rest /= from.shape[order[axis]]) {
      source += rest % from.shape[order[axis]] * strides[axis];
    }
    std::copy_n(&from.bytes[source * width], width, static_cast<std::byte*>(data) + target * width);
  }
  return absl::OkStatus();
}

OrtStatus* CreateIf(void* /*state*/, const OrtKernelInfo* info, OrtKernelImpl** kernel) {
  return EpApi().CreateIfKernel(info, kernel);
}

OrtStatus* CreateLoop(void* /*state*/, const OrtKernelInfo* info, OrtKernelImpl** kernel) {
  static OrtLoopKernelHelper helper = {
      kApiVersion, [](OrtLoopKernelHelper*) noexcept {},
      [](OrtLoopKernelHelper*, void* /*stream*/, const OrtValue* const* rows, size_t count,
         void* output, size_t size) noexcept {
        return Answer(
            [&] { return Concatenate({rows, count}, static_cast<std::byte*>(output), size); });
      }};
  return EpApi().CreateLoopKernel(info, &helper, kernel);
}

OrtStatus* CreateScan(void* /*state*/, const OrtKernelInfo* info, OrtKernelImpl** kernel) {
  static OrtScanKernelHelper helper = {
      kApiVersion, [](OrtScanKernelHelper*) noexcept {},
      [](OrtScanKernelHelper*, const size_t* order, size_t rank, const OrtValue* input,
         OrtSyncStream*, OrtValue* output) noexcept {
        return Answer([&] { return Transpose({order, rank}, input, output); });
      }};
  return EpApi().CreateScanKernel(info, &helper, kernel);
}

struct LentKernel {
  const char* op_type;
  int first_opset;
  OrtKernelCreateFunc create;
};
constexpr LentKernel kKernels[] = {
    {"If", 1, CreateIf}, {"Loop", 1, CreateLoop}, {"Scan", 9, CreateScan}};

absl::Status Register(const LentKernel& kernel, OrtKernelRegistry* registry) {
  constexpr int kLastOpset = 1000;  // The greatest number would mean the first opset alone.
  const OrtEpApi& api = EpApi();
  OrtKernelDefBuilder* builder = nullptr;
  NNHAL_RETURN_IF_ERROR(Check(api.CreateKernelDefBuilder(&builder)));
  const Owned<OrtKernelDefBuilder> owned_builder(builder, api.ReleaseKernelDefBuilder);
  NNHAL_RETURN_IF_ERROR(Check(api.KernelDefBuilder_SetOperatorType(builder, kernel.op_type)));
  NNHAL_RETURN_IF_ERROR(Check(api.KernelDefBuilder_SetDomain(builder, "")));
  NNHAL_RETURN_IF_ERROR(
      Check(api.KernelDefBuilder_SetSinceVersion(builder, kernel.first_opset, kLastOpset)));
  NNHAL_RETURN_IF_ERROR(Check(api.KernelDefBuilder_SetExecutionProvider(builder, kProviderName)));
  OrtKernelDef* definition = nullptr;
  NNHAL_RETURN_IF_ERROR(Check(api.KernelDefBuilder_Build(builder, &definition)));
  const Owned<OrtKernelDef> owned_definition(definition, api.ReleaseKernelDef);
  return Check(api.KernelRegistry_AddKernel(registry, definition, kernel.create, nullptr));
}

}  // namespace

absl::StatusOr<Owned<OrtKernelRegistry>> RegisterControlFlow() {
  OrtKernelRegistry* registry = nullptr;
  NNHAL_RETURN_IF_ERROR(Check(EpApi().CreateKernelRegistry(&registry)));
  Owned<OrtKernelRegistry> owned(registry, EpApi().ReleaseKernelRegistry);
  for (const LentKernel& kernel : kKernels) NNHAL_RETURN_IF_ERROR(Register(kernel, registry));
  return owned;
}

absl::StatusOr<bool> CanStepThrough(const HostGraph& graph, size_t node) {
  const onnx::Node& source = graph.source.graph.nodes[node];
  const auto runs_it = [&](const LentKernel& kernel) {
    return source.domain.empty() && source.op_type == kernel.op_type &&
           graph.source.opsets.at("") >= kernel.first_opset;
  };
  const auto is_plain = [&](const std::string& name) {
    return name.empty() || onnx::Describe(graph.values.at(name)).ok();
  };
  if (std::ranges::none_of(kKernels, runs_it) || !std::ranges::all_of(source.inputs, is_plain) ||
      !std::ranges::all_of(source.outputs, is_plain)) {
    return false;
  }
  NNHAL_ASSIGN_OR_RETURN(const auto subgraphs, SubgraphsOf(graph.handles[node]));
  for (const auto& [name, subgraph] : subgraphs) {
    NNHAL_ASSIGN_OR_RETURN(const auto nodes,
                           List(Api().Graph_GetNumNodes, Api().Graph_GetNodes, subgraph));
    for (const OrtNode* inner : nodes) {
      NNHAL_ASSIGN_OR_RETURN(const std::string_view owner, OwnerOf(inner));
      if (owner != kProviderName) return false;
    }
  }
  return true;
}

}  // namespace nnhal::provider
