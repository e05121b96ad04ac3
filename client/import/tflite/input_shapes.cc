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

absl::StatusOr<InputShapes> ChooseInputShapes(std::span<const DeclaredInput> inputs,
                                              const ImportOptions& options) {
  const std::vector<Dimensions> requested =
      options.choose_shapes ? options.choose_shapes(inputs) : options.input_shapes;
  if (!requested.empty() && requested.size() != inputs.size()) {
    return InvalidArgument("the model has ", Counted(std::ssize(inputs), "input"), ", got ",
                           Counted(std::ssize(requested), "shape"));
  }
  const auto is_open = [&](int64_t size) {
    return size == kOpenSize || (size == 0 && !options.shapes_are_exact);
  };
  InputShapes shapes;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const DeclaredShape& own = inputs[i].default_shape;
    const DeclaredShape open = inputs[i].info.shape();
    if (requested.empty() || requested[i].empty()) {
      shapes.are_defaults_chosen &= open == own;
      shapes.open.push_back(open);
      shapes.fixed.push_back(own);
      shapes.defaults.push_back(own);
      continue;
    }
    Dimensions sizes = requested[i];
    Dimensions usual = sizes;
    const bool has_own_rank = own.dimensions.size() == sizes.size();
    bool is_exact = true;
    for (size_t axis = 0; axis < sizes.size(); ++axis) {
      if (is_open(sizes[axis])) {
        usual[axis] = has_own_rank ? own.dimensions[axis] : 1;
        shapes.are_defaults_chosen = false;
      }
      const bool may_vary =
          !open.has_rank() || (has_own_rank && !open.is_exact && open.dimensions[axis] == 0);
      if (is_open(sizes[axis]) || (may_vary && options.keep_sizes_open)) {
        sizes[axis] = 0;
        is_exact = false;
      }
    }
    NNHAL_RETURN_IF_ERROR(CheckedByteSize(inputs[i].info, usual).status(),
                          InputLabel(i, inputs[i].name));
    shapes.open.push_back(is_exact ? DeclaredShape::Exactly(sizes) : DeclaredShape{sizes});
    shapes.defaults.push_back(DeclaredShape::Exactly(usual));
    shapes.fixed.push_back(std::ranges::any_of(requested[i], is_open) ? shapes.open.back()
                                                                      : shapes.defaults.back());
  }
  return shapes;
}

Trust TrustAt(std::span<const DeclaredInput> inputs, std::span<const DeclaredShape> shapes) {
  if (std::ranges::equal(inputs, shapes, {}, &DeclaredInput::default_shape)) return Trust::kShapes;
  return std::ranges::equal(inputs, shapes, Allows) ? Trust::kSignatures : Trust::kRanks;
}

bool IsOverridden(const DeclaredInput& input, const DeclaredShape& shape) {
  return shape != input.default_shape && shape != input.info.shape();
}

std::string DescribeOverrides(std::span<const DeclaredInput> inputs,
                              std::span<const DeclaredShape> shapes) {
  std::string text;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!IsOverridden(inputs[i], shapes[i])) continue;
    std::string sizes;
    for (const int64_t size : shapes[i].dimensions) {
      sizes += Text(sizes.empty() ? "" : ", ", size == 0 && !shapes[i].is_exact ? "?" : Text(size));
    }
    text += Text(text.empty() ? "" : " and ", InputLabel(i, inputs[i].name), " as [", sizes, "]");
  }
  return text;
}

}  // namespace nnhal::tflite
