#include "client/state.h"

#include <algorithm>
#include <cctype>
#include <string_view>
#include <utility>

#include "client/transport/state/name_pattern.h"
#include "hal/base/status.h"
#include "hal/model/elements.h"
#include "hal/validation/names.h"

namespace nnhal {
namespace {

absl::StatusOr<std::string> Substitute(std::string_view pattern, const Captures& captures) {
  if (std::ranges::count(pattern, '*') > std::ssize(captures)) {
    return InvalidArgument(Quoted(pattern), " has more stars than the name of its input");
  }
  std::string name;
  auto capture = captures.begin();
  for (const char& letter : pattern)
    name += letter == '*' ? *capture++ : std::string_view(&letter, 1);
  return name;
}

// "cache_1_output" adds a suffix to "cache_1", and "cache_10" does not.
bool AddsSuffix(std::string_view name, std::string_view stem) {
  return name.size() > stem.size() && name.starts_with(stem) &&
         std::isalnum(static_cast<unsigned char>(name[stem.size()])) == 0;
}

std::string SomeNames(std::span<const SourceOperand> operands) {
  std::vector<std::string> names(operands.size());
  std::ranges::transform(operands, names.begin(), &SourceOperand::name);
  return QuotedList(names);
}

// An input or output answers to its name, and failing that to its tensor's.
using Naming = std::string SourceOperand::*;
constexpr Naming kNamings[] = {&SourceOperand::name, &SourceOperand::tensor_name};

size_t CountWritten(const LoadedModel& loaded) {
  return std::ranges::count_if(loaded.state, &StateVariable::is_written);
}

absl::StatusOr<int32_t> CheckIndex(int32_t index, Direction direction, size_t count) {
  if (index >= 0 && std::cmp_less(index, count)) return index;
  return InvalidArgument("there is no ", direction, " ", index, " among ", count);
}

class FeedbackFinder {
 public:
  // The model's own state is not for choosing.
  explicit FeedbackFinder(const LoadedModel& loaded)
      : interface_(*loaded.model.interface()),
        inputs_(std::span(loaded.inputs).first(loaded.inputs.size() - loaded.state.size())),
        outputs_(std::span(loaded.outputs).first(loaded.outputs.size() - CountWritten(loaded))) {}

  absl::Status Add(const Feedback& feedback, std::vector<StateLink>& links) const {
    const auto add = [&](int32_t input, const Captures& captures) -> absl::Status {
      const std::string& name = inputs_[input].name;
      NNHAL_ASSIGN_OR_RETURN(const int32_t output, FindOutput(feedback, input, captures), "input ",
                             input, " ", Quoted(name));
      links.push_back(
          {name, input, output, InitialValue(input, output), name.empty() ? "" : "input " + name});
      return absl::OkStatus();
    };
    if (const auto* index = std::get_if<int32_t>(&feedback.input)) {
      NNHAL_RETURN_IF_ERROR(CheckIndex(*index, Direction::kInput, inputs_.size()).status());
      return add(*index, {});
    }
    const auto& pattern = std::get<std::string>(feedback.input);
    const size_t before = links.size();
    for (const Naming naming : kNamings) {
      for (int32_t i = 0; i < std::ssize(inputs_); ++i) {
        if (const auto captures = MatchName(pattern, inputs_[i].*naming))
          NNHAL_RETURN_IF_ERROR(add(i, *captures));
      }
      if (links.size() > before) return absl::OkStatus();
    }
    return InvalidArgument("no input fits ", Quoted(pattern), " among ", SomeNames(inputs_));
  }

 private:
  absl::StatusOr<int32_t> FindOutput(const Feedback& feedback, int32_t input,
                                     const Captures& captures) const {
    std::optional<std::string> given;
    if (feedback.output) {
      if (const auto* index = std::get_if<int32_t>(&*feedback.output)) {
        return CheckIndex(*index, Direction::kOutput, outputs_.size());
      }
      NNHAL_ASSIGN_OR_RETURN(given, Substitute(std::get<std::string>(*feedback.output), captures));
    }
    std::vector<int32_t> found;
    for (const Naming naming : kNamings) {
      const std::string& name = given ? *given : inputs_[input].*naming;
      std::vector<int32_t> longer;
      for (int32_t i = 0; i < std::ssize(outputs_); ++i) {
        if (outputs_[i].*naming == name) found.push_back(i);
        if (!given && AddsSuffix(outputs_[i].*naming, name)) longer.push_back(i);
      }
      if (found.empty()) found = std::move(longer);
      if (!found.empty()) break;
    }
    if (found.size() == 1) return found[0];
    return InvalidArgument(found.empty() ? "no output" : "more than one output", " is named ",
                           given ? Quoted(*given) : "after it", " among ", SomeNames(outputs_));
  }

  // An open axis keeps its default size if the output has that too, as a batch does.
  Array InitialValue(int32_t input, int32_t output) const {
    const InterfaceOperand& operand = interface_.inputs[input];
    const Dimensions& before = inputs_[input].default_shape.dimensions;
    const Dimensions& after = outputs_[output].default_shape.dimensions;
    Dimensions shape = operand.shape().has_rank() ? operand.dimensions : before;
    for (size_t axis = 0; axis < std::min({shape.size(), before.size(), after.size()}); ++axis) {
      if (shape[axis] == 0 && before[axis] == after[axis]) shape[axis] = before[axis];
    }
    Array initial = {operand.WithExactShape(std::move(shape))};
    if (operand.zero_point == 0) return initial;
    initial.bytes.resize(initial.info.byte_size());
    for (int64_t i = 0; i < initial.info.element_count(); ++i) {
      StoreInteger(ElementTypeOf(operand.type), initial.bytes.data(), i, operand.zero_point);
    }
    return initial;
  }

  const ModelInterface& interface_;
  const std::span<const SourceOperand> inputs_;
  const std::span<const SourceOperand> outputs_;
};

}  // namespace

absl::StatusOr<std::vector<StateLink>> FindState(const LoadedModel& loaded,
                                                 std::span<const Feedback> feedback) {
  if (!loaded.state.empty() && !loaded.state_is_exposed) {
    return InvalidArgument(
        "the model has state of its own, so it needs ImportOptions::expose_state");
  }
  std::vector<StateLink> links;
  const FeedbackFinder finder(loaded);
  for (const Feedback& each : feedback) NNHAL_RETURN_IF_ERROR(finder.Add(each, links), "feedback");
  std::ranges::sort(links, {}, &StateLink::input);
  auto input = static_cast<int32_t>(loaded.inputs.size() - loaded.state.size());
  auto output = static_cast<int32_t>(loaded.outputs.size() - CountWritten(loaded));
  for (const StateVariable& variable : loaded.state) {
    links.push_back({variable.name, input++, variable.is_written ? output++ : StateLink::kNoOutput,
                     variable.initial, variable.shared_name, variable.has_initial,
                     variable.is_read});
  }
  return links;
}

}  // namespace nnhal
