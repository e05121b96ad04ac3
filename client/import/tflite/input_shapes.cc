#include "client/import/tflite/input_shapes.h"

#include <algorithm>
#include <set>

#include "client/import/tflite/tensors.h"
#include "hal/base/status.h"
#include "hal/validation/names.h"

namespace nnhal::tflite {
namespace {

// Older converters never set `has_rank`, so that for them no shape means a scalar.
bool MarksRanks(const SourceGraph& graph) {
  return std::ranges::all_of(graph.tensors, [](const Tensor& tensor) {
    return tensor.has_rank || tensor.shape.empty() || HasData(tensor);
  });
}

absl::StatusOr<DeclaredInput> DescribeInput(const SourceGraph& graph, const NamedTensor& named,
                                            bool marks_ranks) {
  const int32_t index = named.tensor;
  if (index < 0 || index >= std::ssize(graph.tensors)) {
    return InvalidArgument("there is no tensor ", index, " among ", graph.tensors.size());
  }
  const Tensor& tensor = graph.tensors[index];
  NNHAL_ASSIGN_OR_RETURN(const OperandInfo info, DescribeTensor(tensor));
  if (info.channels() != nullptr) return Unsupported("an input cannot have a scale per channel");
  const bool has_any_rank = marks_ranks && !tensor.has_rank && tensor.shape.empty();
  return DeclaredInput{named.name,
                       info.WithDeclaredShape(has_any_rank ? DeclaredShape() : OpenShapeOf(tensor)),
                       info.shape(), ShortName(tensor), IsComplex(tensor)};
}

bool Allows(const DeclaredInput& input, const DeclaredShape& shape) {
  return MergeShapes(input.info.shape(), shape) == shape;
}

}  // namespace

absl::StatusOr<std::vector<DeclaredInput>> DescribeInputs(const SourceGraph& graph,
                                                          std::span<const NamedTensor> named) {
  const bool marks_ranks = MarksRanks(graph);
  std::vector<DeclaredInput> inputs;
  std::set<int32_t> listed;
  for (size_t i = 0; i < named.size(); ++i) {
    const auto& [name, tensor] = named[i];
    if (!listed.insert(tensor).second) {
      return InvalidArgument(InputLabel(i, name), ": tensor ", tensor, " already has a value");
    }
    NNHAL_ASSIGN_OR_RETURN(inputs.emplace_back(), DescribeInput(graph, named[i], marks_ranks),
                           InputLabel(i, name));
  }
  return inputs;
}

Trust TrustAt(std::span<const DeclaredInput> inputs, std::span<const DeclaredShape> shapes) {
  if (std::ranges::equal(inputs, shapes, {}, &DeclaredInput::default_shape)) return Trust::kShapes;
  return std::ranges::equal(inputs, shapes, Allows) ? Trust::kSignatures : Trust::kRanks;
}

}  // namespace nnhal::tflite
