#include "client/integrations/litert/host_graph.h"

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "client/import/common/files.h"
#include "client/import/tflite/operators/composites.h"
#include "client/integrations/litert/builtin_options.h"
#include "hal/base/status.h"

namespace nnhal::delegate {
namespace {

using litert::ValuesOf;

template <typename T>
std::vector<T> Copy(const litert::CountedArray<T>* array) {
  const std::span<const T> values = ValuesOf(array);
  return {values.begin(), values.end()};
}

tflite::Sparsity ReadSparsity(const litert::Sparsity& host) {
  tflite::Sparsity sparsity = {Copy(host.order), Copy(host.block_axes)};
  for (const litert::SparseLevel& level : std::span(host.levels, host.level_count)) {
    sparsity.levels.push_back(
        {level.format == 0, level.size, Copy(level.segments), Copy(level.indices)});
  }
  return sparsity;
}

tflite::Tensor ReadTensor(const litert::Tensor& host) {
  tflite::Tensor tensor = {.type = TypeOf(host.type), .shape = Copy(host.shape)};
  if (host.name != nullptr) tensor.name = host.name;
  tensor.signature = Copy(host.signature);
  tensor.is_variable = host.is_variable;
  if (host.sparsity != nullptr) tensor.sparsity = ReadSparsity(*host.sparsity);
  if (host.allocation == litert::Allocation::kReadOnly && host.data != nullptr) {
    tensor.data = {host.data, host.byte_size};
  }
  if (host.quantization_kind == litert::QuantizationKind::kAffine && host.quantization != nullptr) {
    const auto& affine = *static_cast<const litert::AffineQuantization*>(host.quantization);
    const std::span<const int> points = ValuesOf(affine.zero_points);
    tensor.quantization = {Copy(affine.scales), {points.begin(), points.end()}, affine.axis};
    // LiteRT may keep equal zero points once.
    if (points.size() == 1) {
      tensor.quantization.zero_points.resize(tensor.quantization.scales.size(), points[0]);
    }
  } else if (host.quantization_kind == litert::QuantizationKind::kBlockwise) {
    const auto& blocks = *static_cast<const litert::BlockwiseQuantization*>(host.quantization);
    tensor.blocks = {blocks.scales, blocks.zero_points, blocks.block_size};
    tensor.quantization.axis = blocks.axis;
  } else if (host.quantization_kind != litert::QuantizationKind::kNone) {
    tensor.scheme = "an unknown kind of";
  }
  return tensor;
}

std::vector<tflite::Tensor> ReadTensors(const litert::Context& context) {
  std::vector<tflite::Tensor> tensors(context.tensor_count);
  std::ranges::transform(std::span(context.tensors, context.tensor_count), tensors.begin(),
                         ReadTensor);
  return tensors;
}

tflite::Node ReadNode(const litert::Node& host, const litert::Registration& registration) {
  tflite::Node node = {registration.builtin, Copy(host.inputs), Copy(host.outputs)};
  node.intermediates = Copy(host.intermediates);
  if (node.builtin != tflite::kCustomOperator) {
    node.options = ReadBuiltinOptions(tflite::BuiltinName(node.builtin), host.builtin_data);
    return node;
  }
  if (registration.custom_name != nullptr) node.custom_name = registration.custom_name;
  if (host.custom_options != nullptr && host.custom_options_size > 0) {
    node.custom_options = {host.custom_options, static_cast<size_t>(host.custom_options_size)};
  }
  return node;
}

// LiteRT shows the tensors of a decomposition, but not which are its inputs and outputs. So the
// composite is taken by its name or not at all. Gives the index of the subgraph.
int DetachDecomposition(litert::Context& context, tflite::Node& composite) {
  const int index = std::exchange(composite.options.body_graph, -1);
  const litert::Context* subgraph = FindSubgraph(context, index);
  if (subgraph == nullptr || tflite::HidesWeights(composite, {ReadTensors(*subgraph)})) {
    composite.options.composite_name.clear();
  }
  return index;
}

// LiteRT does not tell where the model came from, but it maps the file that the constants lie in.
std::string NameOf(const tflite::SourceGraph& graph) {
  const auto constant =
      std::ranges::find_if(graph.tensors, [](const auto& tensor) { return !tensor.data.empty(); });
  const std::string file =
      constant != graph.tensors.end() ? MappedFileAt(constant->data.data()) : "";
  return file.empty() ? "a LiteRT model in memory" : file;
}

}  // namespace

std::vector<int32_t> HostGraph::NodesOf(const litert::Subset& subset) const {
  std::vector<int32_t> nodes;
  for (const int index : ValuesOf(subset.nodes)) {
    if (const auto found = places.find(index); found != places.end()) {
      nodes.push_back(found->second);
    }
  }
  std::ranges::sort(nodes);
  return nodes;
}

absl::StatusOr<HostGraph> ReadHostGraph(litert::Context& context) {
  const litert::IntArray* plan = nullptr;
  if (context.get_execution_plan(&context, &plan) != litert::Status::kOk) {
    return GeneralFailure("LiteRT gives no execution plan");
  }
  HostGraph graph = {.source = {ReadTensors(context)}, .node_indexes = Copy(plan)};
  graph.name = NameOf(graph.source);
  const auto is_tensor = [&](int32_t index) {
    return index >= tflite::kNoTensor && index < std::ssize(graph.source.tensors);
  };
  for (const int index : graph.node_indexes) {
    litert::Node* host = nullptr;
    litert::Registration* registration = nullptr;
    if (context.get_node(&context, index, &host, &registration) != litert::Status::kOk) {
      return GeneralFailure("LiteRT gives no node ", index);
    }
    graph.places[index] = std::ssize(graph.source.nodes);
    tflite::Node& node = graph.source.nodes.emplace_back(ReadNode(*host, *registration));
    if (tflite::BuiltinName(node.builtin) == "STABLEHLO_COMPOSITE") {
      graph.decompositions[graph.places[index]] = DetachDecomposition(context, node);
    }
    if (!std::ranges::all_of(node.inputs, is_tensor) ||
        !std::ranges::all_of(node.outputs, is_tensor)) {
      return InvalidArgument("node ", index, " names a tensor that does not exist");
    }
  }
  return graph;
}

const litert::Context* FindSubgraph(litert::Context& context, int index) {
  litert::Context* found = nullptr;
  if (context.acquire_subgraph(&context, index, &found) != litert::Status::kOk) return nullptr;
  if (found != &context) context.release_subgraph(&context, index);
  return found;
}

OwnedIntArray NewIntArray(std::span<const int> values) {
  auto* array = static_cast<int*>(std::malloc((1 + values.size()) * sizeof(int)));
  if (array != nullptr) {
    array[0] = static_cast<int>(values.size());
    std::ranges::copy(values, array + 1);
  }
  return {reinterpret_cast<litert::IntArray*>(array), std::free};
}

}  // namespace nnhal::delegate
