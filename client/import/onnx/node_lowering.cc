#include "client/import/onnx/node_lowering.h"

#include <algorithm>

#include "hal/validation/names.h"

namespace nnhal::onnx {

Value NodeLowering::InputValue(size_t i) {
  if (HasInput(i)) return inputs_[i];
  return {Fail(InvalidArgument("input ", i, " is required"))};
}

OperandId NodeLowering::Input(size_t i) {
  const Value value = InputValue(i);
  if (value.sequence == nullptr) return value.operand;
  return Fail(InvalidArgument("input ", i, " must be a tensor, got a sequence"));
}

std::vector<OperandId> NodeLowering::AllInputs() {
  std::vector<OperandId> inputs(input_count());
  for (size_t i = 0; i < inputs.size(); ++i) inputs[i] = Input(i);
  return inputs;
}

absl::StatusOr<int> NodeLowering::InputRank(size_t i, int least, int most) {
  const int rank = Rank(Input(i));
  NNHAL_RETURN_IF_ERROR(status());
  if (rank >= least && rank <= most) return rank;
  return InvalidArgument("input ", i, " must have rank ", least,
                         least == most      ? ""
                         : most == kMaxRank ? " or more"
                                            : Text(" to ", most),
                         ", got ", rank);
}

absl::StatusOr<Sizes> NodeLowering::InputShape(size_t i, int least_rank, int most_rank) {
  NNHAL_RETURN_IF_ERROR(InputRank(i, least_rank, most_rank).status());
  Sizes shape = Shape(Input(i));
  NNHAL_RETURN_IF_ERROR(status());
  return shape;
}

absl::StatusOr<Sizes> NodeLowering::InputSizes(size_t i) {
  Sizes sizes = Elements(Input(i));
  NNHAL_RETURN_IF_ERROR(status());
  return sizes;
}

Size NodeLowering::InputSize(size_t i) {
  // If its length is open, a run checks that.
  const OperandId x = Input(i);
  const Sizes sizes = Elements(IsFullyKnown(Info(x)) ? x : Reshape(x, {1}));
  if (sizes.size() == 1) return sizes[0];
  Fail(InvalidArgument("input ", i, " needs 1 value, got ", sizes.size()));
  return 0;
}

absl::StatusOr<Sizes> NodeLowering::List(std::string_view name, size_t i) {
  if (Has(name) && HasInput(i)) {
    return InvalidArgument("it has ", Quoted(name), " both as an attribute and as input ", i);
  }
  if (!Has(name)) return InputSizes(i);
  const Dimensions values = Ints(name);
  NNHAL_RETURN_IF_ERROR(status());
  return Sizes(values.begin(), values.end());
}

absl::StatusOr<Dimensions> NodeLowering::Known(const Sizes& sizes, std::string_view what) {
  Dimensions values;
  for (const Size& size : sizes) {
    if (!size.value) return Unsupported(what, " must be known before a run");
    values.push_back(*size.value);
  }
  return values;
}

absl::StatusOr<int> NodeLowering::Axis(int64_t axis, int rank) {
  if (axis < -rank || axis >= rank) {
    return InvalidArgument("there is no axis ", axis, " in a tensor of rank ", rank);
  }
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

absl::StatusOr<Dimensions> NodeLowering::Axes(const Dimensions& axes, int rank) {
  Dimensions result;
  for (const int64_t given : axes) {
    NNHAL_ASSIGN_OR_RETURN(const int axis, Axis(given, rank));
    if (std::ranges::count(result, axis) > 0) return InvalidArgument("axis ", axis, " is repeated");
    result.push_back(axis);
  }
  return result;
}

template <typename T>
const T* NodeLowering::Find(std::string_view name, std::string_view kind, bool is_required) {
  const auto found = attributes_.find(name);
  if (found == attributes_.end()) {
    if (is_required) Fail(InvalidArgument("attribute ", Quoted(name), " is required"));
    return nullptr;
  }
  const T* value = std::get_if<T>(found->second);
  if (value == nullptr) Fail(InvalidArgument("attribute ", Quoted(name), " must be ", kind));
  // A function may use one long list any number of times.
  if constexpr (std::ranges::sized_range<T>) {
    constexpr int64_t kEntriesPerStep = 32;
    if (value != nullptr && !Spend(std::ssize(*value) / kEntriesPerStep)) return nullptr;
  }
  return value;
}

int64_t NodeLowering::Int(std::string_view name, std::optional<int64_t> otherwise) {
  const auto* value = Find<int64_t>(name, "an integer", !otherwise);
  return value != nullptr ? *value : otherwise.value_or(0);
}

bool NodeLowering::Flag(std::string_view name, bool otherwise) {
  return Int(name, otherwise ? 1 : 0) != 0;
}

float NodeLowering::Float(std::string_view name, std::optional<float> otherwise) {
  const auto* value = Find<float>(name, "a float", !otherwise);
  return value != nullptr ? *value : otherwise.value_or(0);
}

Dimensions NodeLowering::Ints(std::string_view name, std::optional<Dimensions> otherwise) {
  const auto* value = Find<std::vector<int64_t>>(name, "a list of integers", !otherwise);
  if (value != nullptr) return {value->begin(), value->end()};
  return std::move(otherwise).value_or(Dimensions());
}

std::vector<float> NodeLowering::Floats(std::string_view name) {
  const auto* value = Find<std::vector<float>>(name, "a list of floats", false);
  return value != nullptr ? *value : std::vector<float>();
}

std::vector<std::string> NodeLowering::Strings(std::string_view name) {
  const auto* value = Find<std::vector<std::string>>(name, "a list of strings", false);
  return value != nullptr ? *value : std::vector<std::string>();
}

std::string_view NodeLowering::String(std::string_view name) {
  const auto* value = Find<std::string>(name, "a string", true);
  return value != nullptr ? std::string_view(*value) : "";
}

std::string_view NodeLowering::Choice(std::string_view name,
                                      std::initializer_list<std::string_view> choices) {
  if (!Has(name)) return *choices.begin();
  const std::string_view value = String(name);
  if (std::ranges::count(choices, value) > 0) return value;
  const std::vector<std::string> list(choices.begin(), choices.end());
  Fail(Unsupported("attribute ", Quoted(name), " must be one of ", QuotedList(list), ", got ",
                   Quoted(value)));
  return *choices.begin();
}

OperandInfo NodeLowering::Type(std::string_view name, std::optional<OperandInfo> otherwise) {
  if (otherwise && !Has(name)) return *std::move(otherwise);
  const auto code = static_cast<DataType>(std::clamp<int64_t>(Int(name), -1, INT32_MAX));
  const absl::StatusOr<OperandType> type = OperandTypeOf(code);
  Fail(type.status());
  return {type.value_or(OperandType::kTensorFloat32)};
}

OperandId NodeLowering::TensorAttribute(std::string_view name) {
  const auto* tensor = Find<Tensor>(name, "a tensor", true);
  if (tensor == nullptr) return {};
  const absl::StatusOr<OperandId> constant = AddConstant(*this, *tensor);
  return constant.ok() ? *constant : Fail(constant.status());
}

absl::StatusOr<const Graph*> NodeLowering::GraphAttribute(std::string_view name) {
  const auto* graph = Find<std::shared_ptr<const Graph>>(name, "a graph", true);
  if (graph == nullptr) return status();
  return graph->get();
}

}  // namespace nnhal::onnx
