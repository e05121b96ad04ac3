#include "driver/passes/signed_graph.h"

#include <algorithm>
#include <iterator>
#include <utility>
#include <vector>

#include "hal/base/checkpoint.h"
#include "hal/base/status.h"
#include "hal/graph/constant_bytes.h"
#include "hal/model/elements.h"

namespace nnhal::driver {
namespace {

constexpr int32_t kOffset = 128;

struct SignFlip {};  // The parameters of such a node.

Node SignFlipNode(TensorId from, TensorId to) {
  return {.op = Op::kConvert, .inputs = {from}, .outputs = {to}, .parameters = SignFlip()};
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
  if (IsUint8(graph.tensors[node.inputs[1]]))
    return absl::OkStatus();  // It is rewritten as the rest are.
  const auto value = LoadAs<int32_t>(constant, 0);
  if (value < 0 || value > UINT8_MAX) return InvalidArgument("value must be 0 to 255, got ", value);
  Tensor rewritten = ScalarConstant(ElementType::kInt32, value - kOffset);
  rewritten.sent = graph.tensors[node.inputs[1]].sent;
  node.inputs[1] = AddTensor(graph, std::move(rewritten));
  return absl::OkStatus();
}

// These work on the stored values, or have no signed form.
bool IsUnsignedOnly(Op op) {
  using enum Op;
  return op == kVendor || op == kCast || op == kHashtableLookup || op == kLshProjection ||
         op == kLstm;
}

// The HAL has a device take both forms of an operation or neither, so the signed one counts too.
bool PadsWithStoredValue(const Graph& graph, const Node& node) {
  return node.op == Op::kPad && node.inputs.size() > 1 &&
         graph.tensors[node.outputs[0]].is_quantized();
}

void TurnIntoInt8(Tensor& tensor) {
  tensor.element = ElementType::kInt8;
  tensor.quantization.zero_point -= kOffset;
  if (tensor.constant != nullptr) {
    const std::shared_ptr<std::byte> values =
        CopyOfBytes(tensor.constant.get(), tensor.byte_size());
    FlipSigns(std::span(values.get(), tensor.byte_size()));
    tensor.constant = values;
  }
  if (tensor.sent != nullptr) {
    OperandInfo sent = *tensor.sent;
    sent.type = OperandType::kTensorQuant8AsymmSigned;
    sent.zero_point -= kOffset;
    tensor.sent = std::make_shared<const OperandInfo>(std::move(sent));
  }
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
  ForEachChunk(words, 1, [&](int64_t first, int64_t end) {
    for (int64_t i = first; i < end; ++i) {
      StoreAs(values.data(), i, LoadAs<uint64_t>(values.data(), i) ^ 0x8080'8080'8080'8080);
    }
  });
  for (std::byte& value : values.subspan(words * 8)) value ^= std::byte{0x80};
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

absl::StatusOr<Graph> SignedGraph(Graph graph) {
  RemoveSignFlips(graph);
  for (Node& node : graph.nodes) {
    if (IsUnsignedOnly(node.op) && UsesUint8(graph, node)) {
      return Unsupported("the device has no uint8, and this operation cannot be turned into int8");
    }
    if (PadsWithStoredValue(graph, node)) {
      NNHAL_RETURN_IF_ERROR(RewritePadValue(graph, node));
    }
  }
  for (Tensor& tensor : graph.tensors) {
    if (IsUint8(tensor)) TurnIntoInt8(tensor);
  }
  return graph;
}

}  // namespace nnhal::driver
