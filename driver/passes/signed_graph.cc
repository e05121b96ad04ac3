#include "driver/passes/signed_graph.h"

#include <algorithm>
#include <iterator>
#include <utility>
#include <vector>

#include "hal/base/status.h"
#include "hal/graph/constant_bytes.h"
#include "hal/model/elements.h"
#include "hal/operations/built_in_types.h"

namespace nnhal::driver {
namespace {

constexpr int32_t kOffset = 128;

struct SignFlip {};  // The parameters of such a node.

Node SignFlipNode(TensorId from, TensorId to) {
  return {.type = OperationType::kQuantize,
          .inputs = {from},
          .outputs = {to},
          .parameters = SignFlip()};
}

TensorId AddTensor(Graph& graph, Tensor tensor) {
  graph.tensors.push_back(std::move(tensor));
  return static_cast<TensorId>(graph.tensors.size() - 1);
}

bool UsesUint8(const Graph& graph, const Node& node) {
  const auto is_uint8 = [&](TensorId id) { return id != kNoTensor && IsUint8(graph.tensors[id]); };
  return std::ranges::any_of(node.inputs, is_uint8) || std::ranges::any_of(node.outputs, is_uint8);
}

// The value gets a tensor of its own, since others may read the old one as a plain integer.
absl::Status RewritePadValue(Graph& graph, Node& node) {
  const std::byte* constant = graph.tensors[node.inputs[1]].constant.get();
  if (constant == nullptr) return Unsupported("the value to pad with must be a constant");
  if (!IsUint8(graph.tensors[node.inputs[0]])) return absl::OkStatus();
  const auto value = LoadAs<int32_t>(constant, 0);
  if (value < 0 || value > UINT8_MAX) return InvalidArgument("value must be 0 to 255, got ", value);
  node.inputs[1] = AddTensor(graph, ScalarConstant(OperandType::kInt32, value - kOffset));
  return absl::OkStatus();
}

void RemoveSignFlips(Graph& graph) {
  std::vector<TensorId> inner(graph.tensors.size(), kNoTensor);
  for (const Node& node : graph.nodes) {
    if (!IsSignFlip(node)) continue;
    inner[node.inputs[0]] = node.outputs[0];
    inner[node.outputs[0]] = node.inputs[0];
  }
  for (std::vector<TensorId>* ends : {&graph.inputs, &graph.outputs}) {
    for (TensorId& id : *ends) {
      if (inner[id] != kNoTensor) id = inner[id];
    }
  }
  std::erase_if(graph.nodes, IsSignFlip);
}

}  // namespace

void FlipSigns(std::span<std::byte> values) {
  // By words, since -O2 does not vectorize a loop of unknown length.
  const int64_t words = std::ssize(values) / 8;
  for (int64_t i = 0; i < words; ++i) {
    StoreAs(values.data(), i, LoadAs<uint64_t>(values.data(), i) ^ 0x8080'8080'8080'8080);
  }
  for (std::byte& value : values.subspan(words * 8)) value ^= std::byte{0x80};
}

OperandInfo AsInt8(OperandInfo info) {
  if (IsUint8(info)) {
    info.type = OperandType::kTensorQuant8AsymmSigned;
    info.zero_point -= kOffset;
  }
  return info;
}

void AddSignFlips(Graph& graph) {
  const std::vector<int32_t> reads = CountReads(graph);
  const auto needs_flip = [&](TensorId id) {
    return IsUint8(graph.tensors[id]) && graph.tensors[id].element_count() > 0 && reads[id] > 0;
  };
  std::vector<Node> nodes;
  for (TensorId& id : graph.inputs) {
    if (!needs_flip(id)) continue;
    const TensorId inner = std::exchange(id, AddTensor(graph, graph.tensors[id]));
    nodes.push_back(SignFlipNode(id, inner));
  }
  std::ranges::move(graph.nodes, std::back_inserter(nodes));
  for (TensorId& id : graph.outputs) {
    if (!needs_flip(id)) continue;
    const TensorId inner = std::exchange(id, AddTensor(graph, graph.tensors[id]));
    nodes.push_back(SignFlipNode(inner, id));
  }
  graph.nodes = std::move(nodes);
}

bool IsSignFlip(const Node& node) { return std::any_cast<SignFlip>(&node.parameters) != nullptr; }

absl::Status CheckRewritable(OperationType type, bool uses_uint8) {
  using enum OperationType;
  // These work on the stored values, or have no signed form.
  constexpr OperationType kUnsignedOnly[] = {kCast, kHashtableLookup, kLshProjection,
                                             kQuantized16bitLstm};
  if (uses_uint8 && (IsVendorOperation(type) || std::ranges::count(kUnsignedOnly, type) > 0)) {
    return Unsupported("the device has no uint8, and this operation cannot be turned into int8");
  }
  return absl::OkStatus();
}

bool PadsWithStoredValue(OperationType type, const OperandInfo& input) {
  return built_in::Narrow(type) == OperationType::kPadV2 && IsQuantized(input.type);
}

absl::StatusOr<Graph> SignedGraph(Graph graph) {
  RemoveSignFlips(graph);
  for (Node& node : graph.nodes) {
    NNHAL_RETURN_IF_ERROR(CheckRewritable(node.type, UsesUint8(graph, node)));
    if (PadsWithStoredValue(node.type, graph.tensors[node.outputs[0]])) {
      NNHAL_RETURN_IF_ERROR(RewritePadValue(graph, node));
    }
  }
  for (Tensor& tensor : graph.tensors) {
    if (!IsUint8(tensor)) continue;
    std::shared_ptr<std::byte> values;
    if (tensor.constant != nullptr) {
      values = CopyOfBytes(tensor.constant.get(), tensor.byte_size());
      FlipSigns(std::span(values.get(), tensor.byte_size()));
    }
    tensor = {AsInt8(tensor), std::move(values)};
  }
  return graph;
}

}  // namespace nnhal::driver
