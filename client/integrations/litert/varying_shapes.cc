#include "client/integrations/litert/varying_shapes.h"

#include <algorithm>
#include <string_view>

#include "client/import/tflite/tensors.h"

namespace nnhal::delegate {
namespace {

using tflite::Tensor;
using tflite::TensorType;

bool HasOpenSize(const Tensor& tensor) {
  return std::ranges::any_of(tensor.signature, [](int32_t size) { return size < 0; });
}

bool CouldHoldSizes(const Tensor& tensor) {
  return tensor.type == TensorType::kInt32 || tensor.type == TensorType::kInt64;
}

}  // namespace

std::vector<bool> FindVaryingShapes(const tflite::SourceGraph& graph,
                                    const std::vector<bool>& claimed, bool is_in_loop) {
  const std::vector<Tensor>& tensors = graph.tensors;
  // Older converters wrote none, so that their absence proves nothing.
  const bool has_signatures = std::ranges::any_of(tensors, HasOpenSize);
  std::vector<bool> varies(tensors.size());
  std::vector<bool> is_data(tensors.size());  // Not just made of constants and shapes.
  for (size_t i = 0; i < tensors.size(); ++i) {
    varies[i] = is_in_loop && HasOpenSize(tensors[i]);
    is_data[i] = !tflite::IsConstant(tensors[i]);
  }
  for (size_t i = 0; i < graph.nodes.size(); ++i) {
    const tflite::Node& node = graph.nodes[i];
    const std::string_view name = tflite::BuiltinName(node.builtin);
    bool is_certain = name == "WHERE" || name == "UNIQUE";
    bool is_possible = name == "IF" || name == "WHILE" || name.starts_with("NON_MAX_SUPPRESSION") ||
                       node.builtin == tflite::kCustomOperator;
    bool reads_data = false;
    for (const int32_t input : node.inputs) {
      if (input == tflite::kNoTensor) continue;
      is_certain |= varies[input];
      is_possible |= is_data[input] && CouldHoldSizes(tensors[input]);
      reads_data |= is_data[input];
    }
    for (const int32_t output : node.outputs) {
      if (output == tflite::kNoTensor) continue;
      const bool is_open = HasOpenSize(tensors[output]);
      varies[output] =
          is_certain ? is_open || !has_signatures : is_open && is_possible && !claimed[i];
      is_data[output] = is_certain || (reads_data && name != "SHAPE");
    }
  }
  return varies;
}

}  // namespace nnhal::delegate
