// The two entry points of an external delegate, and the functions that LiteRT calls back.
#include <algorithm>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "client/integrations/litert/host_graph.h"
#include "client/integrations/litert/kernel.h"
#include "client/integrations/litert/litert_abi.h"
#include "client/integrations/litert/selection.h"
#include "client/integrations/litert/settings.h"
#include "client/transport/log.h"
#include "hal/base/status.h"

namespace nnhal::delegate {
namespace {

litert::Status Report(litert::Context& context, const absl::Status& status) {
  if (status.ok()) return litert::Status::kOk;
  context.report_error(&context, "nnhal: %s", std::string(status.message()).c_str());
  return litert::Status::kError;
}

// What kernels are made from. LiteRT makes them while it replaces the nodes, on the same thread.
struct Replacement {
  std::shared_ptr<const Settings> settings;
  std::shared_ptr<const HostGraph> graph;
  const ConstantSources& constant_sources;
};
thread_local const Replacement* replacement = nullptr;

void* CreateKernel(litert::Context* /*context*/, const char* parameters, size_t /*size*/) {
  if (replacement == nullptr) return nullptr;
  const auto& subset = *reinterpret_cast<const litert::Subset*>(parameters);
  const HostGraph& graph = *replacement->graph;
  return new Kernel(replacement->settings, replacement->graph,
                    MakePart(graph.source, replacement->constant_sources, graph.NodesOf(subset),
                             litert::ValuesOf(subset.outputs)));
}

template <absl::Status (Kernel::*step)(litert::Context&)>
litert::Status CallKernel(litert::Context* context, litert::Node* node) {
  auto* kernel = static_cast<Kernel*>(node->user_data);
  return Report(*context, kernel != nullptr ? (kernel->*step)(*context)
                                            : GeneralFailure("no kernel was made"));
}

constexpr litert::Registration kKernel = {
    .init = CreateKernel,
    .free = [](litert::Context*, void* kernel) { delete static_cast<Kernel*>(kernel); },
    .prepare = CallKernel<&Kernel::Prepare>,
    .invoke = CallKernel<&Kernel::Invoke>,
    .custom_name = "nnhal",
    .version = 1,
};

void Log(const HostGraph& graph, const Selection& selection) {
  LogIfAsked("delegated ", selection.claimed.size(), " of ",
             Counted(std::ssize(graph.source.nodes), "node"), " in ",
             Counted(selection.part_count, "part"));
  for (size_t i = 0; i < graph.source.nodes.size(); ++i) {
    if (selection.reasons[i].empty()) continue;
    LogIfAsked("node ", graph.node_indexes[i], " (", OperatorName(graph.source.nodes[i]),
               ") is left to LiteRT: ", selection.reasons[i]);
  }
}

// What a subgraph is to those that call it. Of several, the greatest counts.
enum class Role : uint8_t {
  kUnused,  // The decomposition of a composite that the delegate has taken.
  kOrdinary,
  kInLoop,
};

// A subgraph cannot tell who calls it, so the caller's turn leaves a mark for it. An interpreter
// gives all its subgraphs their turns on one thread.
thread_local std::map<const litert::Context*, Role> marks;

void Mark(litert::Context& context, int subgraph, Role role) {
  Role& marked = marks.try_emplace(FindSubgraph(context, subgraph), role).first->second;
  marked = std::max(marked, role);
}

void MarkCallees(litert::Context& context, const HostGraph& graph, const Selection& selection) {
  for (const tflite::Node& node : graph.source.nodes) {
    if (tflite::BuiltinName(node.builtin) != "WHILE") continue;
    Mark(context, node.options.condition_graph, Role::kInLoop);
    Mark(context, node.options.body_graph, Role::kInLoop);
  }
  for (const auto& [node, subgraph] : graph.decompositions) {
    Mark(context, subgraph, selection.reasons[node].empty() ? Role::kUnused : Role::kOrdinary);
  }
}

Role RoleOf(litert::Context& context) {
  if (FindSubgraph(context, 0) == &context) marks.clear();  // They are another interpreter's.
  const auto found = marks.find(&context);
  return found != marks.end() ? found->second : Role::kOrdinary;
}

// Any number of interpreters may use one, from any threads.
class Delegate {
 public:
  explicit Delegate(Settings settings)
      : settings_(std::make_shared<const Settings>(std::move(settings))) {}

  litert::Delegate* handle() { return &handle_; }
  static Delegate* Of(const litert::Delegate& handle) {
    return static_cast<Delegate*>(handle.data);
  }

 private:
  // LiteRT calls this for each subgraph, in order.
  static litert::Status Prepare(litert::Context* context, litert::Delegate* handle) {
    return Report(*context, Of(*handle)->Apply(*context));
  }

  absl::Status Apply(litert::Context& context) {
    NNHAL_ASSIGN_OR_RETURN(HostGraph read, ReadHostGraph(context));
    const auto graph = std::make_shared<const HostGraph>(std::move(read));
    const Role role = RoleOf(context);
    if (role == Role::kUnused) {
      for (const auto& [node, subgraph] : graph->decompositions) Mark(context, subgraph, role);
      return absl::OkStatus();
    }
    NNHAL_ASSIGN_OR_RETURN(const Selection selection,
                           SelectNodes(context, *graph, settings_->devices, role == Role::kInLoop));
    MarkCallees(context, *graph, selection);
    Log(*graph, selection);
    const OwnedIntArray claimed = NewIntArray(selection.claimed);
    const Replacement current = {settings_, graph, selection.constant_sources};
    replacement = &current;
    const bool is_replaced =
        claimed != nullptr &&
        context.replace_nodes(&context, kKernel, claimed.get(), &handle_) == litert::Status::kOk;
    replacement = nullptr;
    return is_replaced ? absl::OkStatus() : GeneralFailure("LiteRT cannot replace the nodes");
  }

  const std::shared_ptr<const Settings> settings_;
  // The flag keeps LiteRT from refusing a graph that has a dynamic tensor anywhere.
  litert::Delegate handle_ = {
      .data = this, .prepare = Prepare, .flags = litert::kAllowDynamicTensors};
};

litert::Delegate* Create(const char* const* keys, const char* const* values, int count,
                         void (*report_error)(const char*)) {
  std::vector<HostOption> options;
  options.reserve(std::max(count, 0));
  for (int i = 0; i < count; ++i) {
    options.emplace_back(keys[i] != nullptr ? keys[i] : "", values[i] != nullptr ? values[i] : "");
  }
  absl::StatusOr<Settings> settings = ApplyOptions(options);
  if (settings.ok()) return (new Delegate(*std::move(settings)))->handle();
  const std::string message = Text("nnhal: ", settings.status().message());
  if (report_error != nullptr) {
    report_error(message.c_str());
  } else {
    std::cerr << message + "\n";
  }
  return nullptr;
}

}  // namespace
}  // namespace nnhal::delegate

// NOLINTBEGIN(readability-identifier-naming): LiteRT looks these names up.

// The count is a size_t, but LiteRT's Python passes an int, whose upper half may be anything.
extern "C" nnhal::litert::Delegate* tflite_plugin_create_delegate(
    const char* const* keys, const char* const* values, size_t count,
    void (*report_error)(const char*)) {
  return nnhal::delegate::Create(keys, values, static_cast<int>(count), report_error);
}

extern "C" void tflite_plugin_destroy_delegate(nnhal::litert::Delegate* handle) {
  if (handle != nullptr) delete nnhal::delegate::Delegate::Of(*handle);
}

// NOLINTEND(readability-identifier-naming)
