#include "client/import/common/input_shapes.h"

#include <algorithm>

#include "client/import/common/shape_inference.h"
#include "hal/base/status.h"
#include "hal/validation/names.h"

namespace nnhal::importer {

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

absl::Status SetDefaultShapes(LoadedModel& loaded, std::span<const DeclaredShape> defaults) {
  const ModelInterface& interface = *loaded.model.interface();
  std::vector<Dimensions> shapes;
  for (size_t i = 0; i < loaded.inputs.size(); ++i) {
    loaded.inputs[i].default_shape =
        i < defaults.size() ? defaults[i] : loaded.state[i - defaults.size()].initial.info.shape();
    shapes.push_back(loaded.inputs[i].default_shape.dimensions);
  }
  for (size_t i = 0; i < loaded.outputs.size(); ++i) {
    loaded.outputs[i].default_shape = interface.outputs[i].shape();
  }
  const auto is_known = [](const OperandInfo& info) { return IsFullyKnown(info); };
  if (std::ranges::all_of(interface.inputs, is_known)) return absl::OkStatus();
  NNHAL_ASSIGN_OR_RETURN(const auto outputs, InferOutputShapes(*loaded.model, shapes));
  for (size_t i = 0; i < outputs.size(); ++i) loaded.outputs[i].default_shape = outputs[i];
  return absl::OkStatus();
}

}  // namespace nnhal::importer
