#include "client/integrations/onnxruntime/partition.h"

#include <algorithm>
#include <cstdint>

namespace nnhal::provider {
namespace {

bool Is(const onnx::Node& node, std::string_view op_type) { return node.op_type == op_type; }

bool IsShortList(const ValueInfos& values, const std::string& name) {
  constexpr int64_t kLongest = 64;  // That the driver takes for shape arithmetic.
  const auto found = values.find(name);
  if (found == values.end() || !found->second.shape) return false;
  const Dimensions& shape = *found->second.shape;
  return shape.empty() || (shape.size() == 1 && shape[0] >= 0 && shape[0] <= kLongest);
}

// The nodes that cost next to nothing beside their readers, and more apart from them. They
// dequantize, make constants, or compute with shapes.
std::vector<bool> FindFollowers(const Dataflow& flow, const ValueInfos& values) {
  enum class Origin : uint8_t { kConstants, kShapes, kData };
  std::vector<Origin> origins;
  std::vector<bool> follows;
  for (const onnx::Node& node : flow.nodes()) {
    Origin origin = Origin::kConstants;
    for (const std::string_view name : ValuesReadBy(node)) {
      if (flow.IsConstant(name)) continue;
      const std::optional<size_t> writer = flow.WriterOf(name);
      origin = std::max(origin, writer ? origins[*writer] : Origin::kData);
    }
    const auto is_short = [&](const std::string& name) { return IsShortList(values, name); };
    if (Is(node, "Shape") || Is(node, "Size")) {
      origin = Origin::kShapes;
    } else if (origin == Origin::kShapes && !std::ranges::all_of(node.outputs, is_short)) {
      origin = Origin::kData;
    }
    origins.push_back(origin);
    follows.push_back(origin != Origin::kData || Is(node, "DequantizeLinear"));
  }
  return follows;
}

class Partitioner {
 public:
  Partitioner(const Dataflow& flow, const ValueInfos& values, Verdicts& verdicts)
      : flow_(flow),
        nodes_(flow.nodes()),
        follows_(FindFollowers(flow, values)),
        verdicts_(verdicts) {}

  std::vector<Part> Run() {
    LeaveWhatServesOthers();
    const std::vector<int> stages = FindStages();
    std::vector<Part> parts;
    for (size_t node = 0; node < nodes_.size(); ++node) {
      if (!IsTaken(node)) continue;
      parts.resize(std::max<size_t>(parts.size(), stages[node] + 1));
      parts[stages[node]].push_back(node);
    }
    std::erase(parts, Part());
    return parts;
  }

 private:
  bool IsTaken(size_t node) const { return verdicts_[node].objection.empty(); }

  // Moving it would send the whole tensor where its sizes will do.
  bool MeasuresATakenResult(size_t node) const {
    return (Is(nodes_[node], "Shape") || Is(nodes_[node], "Size")) &&
           std::ranges::any_of(flow_.Before(node), [&](size_t writer) { return IsTaken(writer); });
  }

  bool EndsALeftLayer(size_t node) const {
    const auto dequantizes = [&](size_t other) { return Is(nodes_[other], "DequantizeLinear"); };
    return Is(nodes_[node], "QuantizeLinear") &&
           std::ranges::any_of(flow_.Before(node), [&](size_t layer) {
             return !IsTaken(layer) && std::ranges::any_of(flow_.Before(layer), dequantizes);
           });
  }

  // ONNX Runtime fuses a quantized layer only if it has all of it.
  void LeaveWhatServesOthers() {
    const auto is_left = [&](size_t node) {
      return !IsTaken(node) && !verdicts_[node].can_be_stepped;
    };
    for (size_t node = nodes_.size(); node-- > 0;) {
      if (!IsTaken(node)) continue;
      const std::span<const size_t> readers = flow_.After(node);
      if (EndsALeftLayer(node)) {
        verdicts_[node].objection = "it belongs to a quantized layer that is left";
      } else if (follows_[node] && !readers.empty() && std::ranges::all_of(readers, is_left) &&
                 !MeasuresATakenResult(node)) {
        verdicts_[node].objection = "it serves only nodes that are left";
      }
    }
  }

  // A node that is taken has the number of its part. One that is left has that of the last part
  // before it, or -1. Each goes as early as it can, and then each follower as late.
  std::vector<int> FindStages() const {
    std::vector<int> stages(nodes_.size());
    for (size_t node = 0; node < nodes_.size(); ++node) {
      stages[node] = IsTaken(node) ? 0 : -1;
      for (const size_t writer : flow_.Before(node)) {
        const bool returns = IsTaken(node) && !IsTaken(writer);
        stages[node] = std::max(stages[node], stages[writer] + (returns ? 1 : 0));
      }
    }
    for (size_t node = nodes_.size(); node-- > 0;) {
      const std::span<const size_t> readers = flow_.After(node);
      if (!IsTaken(node) || !follows_[node] || readers.empty() || MeasuresATakenResult(node))
        continue;
      stages[node] =
          stages[std::ranges::min(readers, {}, [&](size_t each) { return stages[each]; })];
    }
    return stages;
  }

  const Dataflow& flow_;
  const std::vector<onnx::Node>& nodes_;
  const std::vector<bool> follows_;
  Verdicts& verdicts_;
};

}  // namespace

std::vector<Part> Partition(const Dataflow& flow, const ValueInfos& values, Verdicts& verdicts) {
  return Partitioner(flow, values, verdicts).Run();
}

}  // namespace nnhal::provider
