#include "client/state.h"

#include <algorithm>
#include <cctype>
#include <string_view>
#include <utility>

#include "hal/base/status.h"
#include "hal/model/elements.h"

namespace nnhal {
namespace {

using Captures = std::vector<std::string_view>;

// What each * of `pattern` stands for, if `name` fits it. All but the last take as little as they
// can.
std::optional<Captures> Match(std::string_view pattern, std::string_view name) {
  size_t star = pattern.find('*');
  if (star == std::string_view::npos)
    return pattern == name ? std::optional(Captures()) : std::nullopt;
  if (!name.starts_with(pattern.substr(0, star))) return std::nullopt;
  name.remove_prefix(star);
  Captures captures;
  while (true) {
    pattern.remove_prefix(star + 1);
    star = pattern.find('*');
    const std::string_view text = pattern.substr(0, star);
    if (star == std::string_view::npos) {
      if (!name.ends_with(text)) return std::nullopt;
      captures.push_back(name.substr(0, name.size() - text.size()));
      return captures;
    }
    const size_t found = name.find(text);
    if (found == std::string_view::npos) return std::nullopt;
    captures.push_back(name.substr(0, found));
    name.remove_prefix(found + text.size());
  }
}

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

// A few, to show what they are like.
std::string SomeNames(std::span<const SourceOperand> operands) {
  constexpr size_t kMost = 6;
  std::string text;
  for (const SourceOperand& operand : operands.first(std::min(kMost, operands.size()))) {
    text += Text(text.empty() ? "" : ", ", Quoted(operand.name));
  }
  return operands.size() > kMost ? Text(text, " and ", operands.size() - kMost, " more") : text;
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
        outputs_(std::span(loaded.outputs).first(loaded.outputs.size() - loaded.state.size())) {}

  absl::Status Add(const Feedback& feedback, std::vector<StateLink>& links) const {
    const auto add = [&](int32_t input, const Captures& captures) -> absl::Status {
      NNHAL_ASSIGN_OR_RETURN(const int32_t output, FindOutput(feedback, input, captures), "input ",
                             input, " ", Quoted(inputs_[input].name));
      links.push_back({inputs_[input].name, input, output, InitialValue(input, output)});
      return absl::OkStatus();
    };
    if (const auto* index = std::get_if<int32_t>(&feedback.input)) {
      NNHAL_RETURN_IF_ERROR(CheckIndex(*index, Direction::kInput, inputs_.size()).status());
      return add(*index, {});
    }
    const auto& pattern = std::get<std::string>(feedback.input);
    const size_t before = links.size();
    for (int32_t i = 0; i < std::ssize(inputs_); ++i) {
      if (const auto captures = Match(pattern, inputs_[i].name))
        NNHAL_RETURN_IF_ERROR(add(i, *captures));
    }
    if (links.size() > before) return absl::OkStatus();
    return InvalidArgument("no input fits ", Quoted(pattern), " among ", SomeNames(inputs_));
  }

 private:
  absl::StatusOr<int32_t> FindOutput(const Feedback& feedback, int32_t input,
                                     const Captures& captures) const {
    std::string name = inputs_[input].name;
    if (feedback.output) {
      if (const auto* index = std::get_if<int32_t>(&*feedback.output)) {
        return CheckIndex(*index, Direction::kOutput, outputs_.size());
      }
      NNHAL_ASSIGN_OR_RETURN(name, Substitute(std::get<std::string>(*feedback.output), captures));
    }
    std::vector<int32_t> same;
    std::vector<int32_t> longer;
    for (int32_t i = 0; i < std::ssize(outputs_); ++i) {
      if (outputs_[i].name == name) same.push_back(i);
      if (!feedback.output && AddsSuffix(outputs_[i].name, name)) longer.push_back(i);
    }
    const std::vector<int32_t>& found = same.empty() ? longer : same;
    if (found.size() == 1) return found[0];
    return InvalidArgument(found.empty() ? "no output" : "more than one output", " is named ",
                           feedback.output ? Quoted(name) : "after it", " among ",
                           SomeNames(outputs_));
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
  auto output = static_cast<int32_t>(loaded.outputs.size() - loaded.state.size());
  for (const StateVariable& variable : loaded.state) {
    links.push_back({variable.name, input++, output++, variable.initial});
  }
  return links;
}

}  // namespace nnhal
