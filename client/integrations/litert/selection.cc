#include "client/integrations/litert/selection.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "client/import/tflite/lowering.h"
#include "client/import/tflite/tensors.h"
#include "client/integrations/litert/varying_shapes.h"
#include "hal/base/status.h"

namespace nnhal::delegate {
namespace {

using litert::ValuesOf;
using tflite::kNoTensor;

constexpr char kCallsSubgraphs[] = "the subgraphs that it calls are delegated on their own";

// LiteRT tells from the one node of such a graph how a scatter or a window combines elements.
bool MayBeReducer(const tflite::SourceGraph& graph, const tflite::Node& node) {
  const auto is_single = [&](int32_t tensor) {
    return tensor != kNoTensor &&
           std::ranges::all_of(graph.tensors[tensor].shape, [](int32_t size) { return size == 1; });
  };
  return graph.nodes.size() == 1 && node.inputs.size() == 2 &&
         tflite::BuiltinName(node.builtin).starts_with("STABLEHLO_") &&
         std::ranges::all_of(node.inputs, is_single);
}

// The importer takes these from a file, but what they work on stays inside the interpreter.
absl::Status CheckIsWithinReach(const tflite::SourceGraph& graph, const tflite::Node& node) {
  const std::string_view name = tflite::BuiltinName(node.builtin);
  if (name == "IF" || name == "WHILE" || name == "CALL_ONCE" || name == "STABLEHLO_CASE")
    return Unsupported(kCallsSubgraphs);
  if (name == "STABLEHLO_SCATTER" || name == "STABLEHLO_REDUCE_WINDOW") {
    return Unsupported("LiteRT does not show how it combines elements");
  }
  if (MayBeReducer(graph, node)) return Unsupported("LiteRT may need to see it");
  if (name == "MULTINOMIAL" || name.starts_with("RANDOM_"))
    return Unsupported("LiteRT holds the state of its generator");
  for (const auto* tensors : {&node.inputs, &node.outputs}) {
    for (const int32_t tensor : *tensors) {
      if (tensor == kNoTensor) continue;
      const tflite::Tensor& held = graph.tensors[tensor];
      if (held.type == tflite::TensorType::kResource)
        return Unsupported("LiteRT holds its resource");
      if (tflite::HasPackedElements(held) && !tflite::HasData(held)) {
        return Unsupported("LiteRT packs several values of ", held.type, " into a byte");
      }
    }
  }
  return absl::OkStatus();
}

struct Verdict {
  std::string objection;  // Empty if there is none.
  bool is_the_devices = false;
};

// It starts from all the nodes that can be lowered, and gives up some until the rest are sound.
class Selector {
 public:
  Selector(litert::Context& context, const HostGraph& graph, std::span<const DeviceEntry> devices)
      : context_(context), host_(graph), graph_(graph.source), devices_(devices) {
    selection_.reasons.resize(graph_.nodes.size());
    selection_.constant_sources.assign(graph_.tensors.size(), kNoNode);
  }

  absl::StatusOr<Selection> Select(bool is_in_loop) && {
    LeaveWhatCannotBeLowered();
    do {
      LeaveVaryingShapes(is_in_loop);
      has_changed_ = false;
      NNHAL_ASSIGN_OR_RETURN(const std::span<const litert::Subset> subsets, Preview());
      for (const litert::Subset& subset : subsets) LeaveConstantsThatGoOut(subset);
      if (has_changed_) continue;
      for (const litert::Subset& subset : subsets) NNHAL_RETURN_IF_ERROR(Review(subset));
    } while (has_changed_);
    return std::move(selection_);
  }

 private:
  bool IsClaimed(size_t node) const { return selection_.reasons[node].empty(); }
  bool IsMadeOfConstants(int32_t tensor) const {
    return tensor == kNoTensor || tflite::HasData(graph_.tensors[tensor]) ||
           selection_.constant_sources[tensor] != kNoNode;
  }

  void Leave(size_t node, std::string reason) {
    if (!IsClaimed(node)) return;
    selection_.reasons[node] = std::move(reason);
    has_changed_ = true;
  }

  // In one pass over the graph, so that each node sees what earlier ones have worked out.
  void LeaveWhatCannotBeLowered() {
    tflite::Lowering lowering(graph_);
    for (size_t i = 0; i < graph_.nodes.size(); ++i) {
      const tflite::Node& node = graph_.nodes[i];
      absl::Status status = CheckIsWithinReach(graph_, node);
      for (const int32_t input : node.inputs) {
        if (input == kNoTensor || lowering.IsAvailable(input)) continue;
        status.Update(lowering.AddInput(input));
      }
      if (status.ok()) status = lowering.AddNode(node);
      if (!status.ok()) {
        const bool is_composite = tflite::BuiltinName(node.builtin) == "STABLEHLO_COMPOSITE";
        Leave(i, is_composite ? kCallsSubgraphs : Text(status.message()));
      } else if (std::ranges::all_of(node.inputs,
                                     [&](int32_t t) { return IsMadeOfConstants(t); })) {
        for (const int32_t output : node.outputs) selection_.constant_sources[output] = i;
      }
    }
  }

  void LeaveVaryingShapes(bool is_in_loop) {
    std::vector<bool> claimed(graph_.nodes.size());
    for (size_t i = 0; i < claimed.size(); ++i) claimed[i] = IsClaimed(i);
    const std::vector<bool> varies = FindVaryingShapes(graph_, claimed, is_in_loop);
    const auto does_vary = [&](int32_t tensor) { return tensor != kNoTensor && varies[tensor]; };
    for (size_t i = 0; i < claimed.size(); ++i) {
      const tflite::Node& node = graph_.nodes[i];
      if (std::ranges::any_of(node.inputs, does_vary) ||
          std::ranges::any_of(node.outputs, does_vary)) {
        Leave(i, "its shapes depend on the data");
      }
    }
  }

  // The result lasts until the next call.
  absl::StatusOr<std::span<const litert::Subset>> Preview() {
    selection_.claimed.clear();
    for (size_t i = 0; i < graph_.nodes.size(); ++i) {
      if (IsClaimed(i)) selection_.claimed.push_back(host_.node_indexes[i]);
    }
    const OwnedIntArray claimed = NewIntArray(selection_.claimed);
    litert::Subset* subsets = nullptr;
    if (claimed == nullptr ||
        context_.preview_subsets(&context_, claimed.get(), &subsets, &selection_.part_count) !=
            litert::Status::kOk) {
      return GeneralFailure("LiteRT cannot split the graph");
    }
    return std::span<const litert::Subset>(subsets, selection_.part_count);
  }

  // A part would send such a constant at every run. Other parts make their own.
  void LeaveConstantsThatGoOut(const litert::Subset& subset) {
    for (const int32_t output : ValuesOf(subset.outputs)) {
      const int32_t source = selection_.constant_sources[output];
      if (source != kNoNode) Leave(source, "it makes a constant that is needed elsewhere");
    }
  }

  absl::Status Review(const litert::Subset& subset) {
    const std::vector<int32_t> nodes = host_.NodesOf(subset);
    const std::span<const int32_t> results = ValuesOf(subset.outputs);
    if (nodes.empty() || sound_parts_.contains(nodes)) return absl::OkStatus();
    NNHAL_ASSIGN_OR_RETURN(Verdict verdict, Judge(nodes, results));
    if (verdict.objection.empty()) {
      sound_parts_.insert(nodes);
      return absl::OkStatus();
    }
    if (verdict.is_the_devices) {
      NNHAL_ASSIGN_OR_RETURN(const bool found_some, LeaveWhatDevicesRefuse(nodes));
      if (found_some) return absl::OkStatus();
    }
    // Some node fails only among the others. The shortest start that fails ends with it.
    size_t sound = 0;
    size_t unsound = nodes.size();
    while (unsound - sound > 1) {
      const size_t count = (sound + unsound) / 2;
      NNHAL_ASSIGN_OR_RETURN(Verdict start, Judge(std::span(nodes).first(count),
                                                  ResultsOfStart(nodes, count, results)));
      (start.objection.empty() ? sound : unsound) = count;
      if (unsound == count) verdict = std::move(start);
    }
    Leave(nodes[sound], verdict.objection);
    return absl::OkStatus();
  }

  absl::StatusOr<bool> LeaveWhatDevicesRefuse(std::span<const int32_t> nodes) {
    bool found_some = false;
    for (const int32_t& node : nodes) {
      NNHAL_ASSIGN_OR_RETURN(const Verdict alone, Judge({&node, 1}, graph_.nodes[node].outputs));
      if (alone.is_the_devices) Leave(node, alone.objection);
      found_some |= alone.is_the_devices;
    }
    return found_some;
  }

  // What the first `count` of `nodes` give to the others, or as `results`.
  std::vector<int32_t> ResultsOfStart(std::span<const int32_t> nodes, size_t count,
                                      std::span<const int32_t> results) const {
    std::set<int32_t> needed(results.begin(), results.end());
    for (const int32_t node : nodes.subspan(count)) {
      needed.insert(graph_.nodes[node].inputs.begin(), graph_.nodes[node].inputs.end());
    }
    std::vector<int32_t> given;
    for (const int32_t node : nodes.first(count)) {
      for (const int32_t output : graph_.nodes[node].outputs) {
        if (needed.contains(output) && !IsMadeOfConstants(output)) given.push_back(output);
      }
    }
    return given;
  }

  absl::StatusOr<Verdict> Judge(std::span<const int32_t> nodes,
                                std::span<const int32_t> results) const {
    const Part part = MakePart(graph_, selection_.constant_sources, nodes, results);
    if (part.outputs.empty()) return Verdict();
    std::vector<DeclaredShape> declared;
    for (const int32_t input : part.inputs) {
      const tflite::Tensor& tensor = graph_.tensors[input];
      declared.push_back(DeclaredShape::Exactly(tflite::HeldShape(tensor, tensor.shape)));
    }
    absl::StatusOr<ValidatedModel> lowered = LowerPart(graph_, part, declared);
    const auto is_known = [](const OperandInfo& output) { return IsFullyKnown(output); };
    if (lowered.ok() && !std::ranges::all_of(lowered->interface()->outputs, is_known)) {
      return Verdict{"the shape of its result is known only at run time"};
    }
    // The 1 that stands for an open size may be too small for it.
    if (!lowered.ok()) lowered = LowerPart(graph_, part);
    if (!lowered.ok()) return Verdict{Text(lowered.status().message())};
    NNHAL_ASSIGN_OR_RETURN(std::string refusal, AskDevices(*lowered));
    const bool is_refused = !refusal.empty();
    return Verdict{std::move(refusal), is_refused};
  }

  // The reasons for the first operation that no device supports, if there is one.
  absl::StatusOr<std::string> AskDevices(const ValidatedModel& model) const {
    std::map<size_t, std::string> refusals;
    for (size_t i = 0; i < model->main.operations.size(); ++i) refusals[i] = "no device runs it";
    for (const DeviceEntry& entry : devices_) {
      const auto answers = entry.device->GetSupportedOperations(model);
      if (absl::IsInvalidArgument(answers.status())) return Text(answers.status().message());
      NNHAL_RETURN_IF_ERROR(answers.status());
      for (size_t i = 0; i < answers->size(); ++i) {
        const OperationSupport& answer = (*answers)[i];
        if (answer.supported) refusals.erase(i);
        if (const auto found = refusals.find(i); found != refusals.end()) {
          found->second += Text("; ", entry.device->info().name, ": ", answer.reason);
        }
      }
      if (refusals.empty()) break;
    }
    return refusals.empty() ? "" : refusals.begin()->second;
  }

  litert::Context& context_;
  const HostGraph& host_;
  const tflite::SourceGraph& graph_;
  const std::span<const DeviceEntry> devices_;
  Selection selection_;
  std::set<std::vector<int32_t>> sound_parts_;
  bool has_changed_ = false;
};

}  // namespace

absl::StatusOr<Selection> SelectNodes(litert::Context& context, const HostGraph& graph,
                                      std::span<const DeviceEntry> devices, bool is_in_loop) {
  return Selector(context, graph, devices).Select(is_in_loop);
}

}  // namespace nnhal::delegate
