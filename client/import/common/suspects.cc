#include "client/import/common/suspects.h"

#include <algorithm>
#include <iterator>
#include <map>
#include <memory>
#include <utility>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "hal/base/text.h"
#include "hal/limits.h"
#include "hal/model/source_node.h"
#include "hal/operations/general/control_flow.h"
#include "hal/validation/validated_model.h"

namespace nnhal::importer {
namespace {

constexpr size_t kMostNamed = 3;

enum class Aspect : bool { kValues, kShape };

// Aspects of the model's inputs, by index and in order. A list that is too long to name is cut.
using Cause = std::pair<int32_t, Aspect>;
using Causes = absl::InlinedVector<Cause, 2>;

void Add(const Causes& more, Causes& causes) {
  if (std::ranges::includes(causes, more)) return;
  Causes both;
  std::ranges::set_union(causes, more, std::back_inserter(both));
  both.resize(std::min(both.size(), 2 * kMostNamed + 1));
  causes = std::move(both);
}

// What an operand follows from.
struct Trace {
  Causes shape;
  Causes values;  // With those of the shape.

  void Join(const Trace& other) {
    Add(other.shape, shape);
    Add(other.values, values);
  }
  bool operator==(const Trace&) const = default;
};
using Traces = std::vector<Trace>;

// Whether a kernel refuses some values of its input at `position`.
bool ChecksValues(Op op, const Argument& input, size_t position) {
  if (op == Op::kPow) return position == 1 && IsInteger(ElementTypeOf(input.info->type));
  return input.port->name == "indices" || input.port->name == "lookups";
}

class Tracer {
 public:
  Tracer(std::span<const Suspect> inputs, Model& model) : inputs_(inputs), model_(model) {}

  void Run() && {
    Traces traces(inputs_.size());
    for (int32_t i = 0; i < std::ssize(inputs_); ++i) {
      if (inputs_[i].is_resized) Add({{i, Aspect::kShape}}, resized_);
      if (!IsFullyKnown(model_.main.operands[model_.main.inputs[i]])) {
        traces[i].shape = {{i, Aspect::kShape}};
      }
      traces[i].values = traces[i].shape;
      Add({{i, Aspect::kValues}}, traces[i].values);
    }
    Follow(model_.main, traces);
  }

 private:
  static Traces Pick(const Traces& traces, std::span<const int32_t> operands) {
    Traces picked;
    for (const int32_t operand : operands) picked.push_back(traces[operand]);
    return picked;
  }

  // Gives the traces of the subgraph's outputs.
  Traces Follow(Subgraph& subgraph, const Traces& inputs) {
    steps_ -= std::ssize(subgraph.operands) + std::ssize(subgraph.operations);
    if (steps_ < 0) return Traces(subgraph.outputs.size());
    Traces traces(subgraph.operands.size());
    for (size_t i = 0; i < std::min(inputs.size(), subgraph.inputs.size()); ++i) {
      traces[subgraph.inputs[i]] = inputs[i];
    }
    for (Operation& operation : subgraph.operations) {
      Traces results = operation.type == OperationType::kIf ? FollowIf(subgraph, operation, traces)
                       : operation.type == OperationType::kWhile
                           ? FollowWhile(subgraph, operation, traces)
                           : FollowOther(subgraph, operation, traces);
      for (size_t i = 0; i < std::min(results.size(), operation.outputs.size()); ++i) {
        const int32_t output = operation.outputs[i];
        traces[output] = std::move(results[i]);
        if (IsFullyKnown(subgraph.operands[output])) traces[output].shape.clear();
      }
    }
    return Pick(traces, subgraph.outputs);
  }

  // A condition decides the shapes of the results as well as their values.
  Traces FollowIf(const Subgraph& subgraph, const Operation& operation, const Traces& traces) {
    const auto operands = IfOperands::Of(subgraph, operation);
    const Causes& condition = traces[operands.condition].values;
    Traces results(operation.outputs.size(), {condition, condition});
    for (const int64_t branch : {operands.then_subgraph, operands.else_subgraph}) {
      const Traces outputs = Follow(model_.referenced[branch], Pick(traces, operands.values));
      for (size_t i = 0; i < std::min(outputs.size(), results.size()); ++i) {
        results[i].Join(outputs[i]);
      }
    }
    return results;
  }

  Traces FollowWhile(const Subgraph& subgraph, const Operation& operation, const Traces& traces) {
    const auto operands = WhileOperands::Of(subgraph, operation);
    Subgraph& body = model_.referenced[operands.body_subgraph];
    Traces values = Pick(traces, operands.values);
    for (Traces before; before != values;) {
      before = values;
      const Traces condition = Follow(model_.referenced[operands.condition_subgraph], before);
      const Traces next = Follow(body, before);
      for (size_t i = 0; i < std::min(next.size(), values.size()); ++i) {
        values[i].Join(next[i]);
        Add(condition[0].values, values[i].values);
        if (!IsFullyKnown(body.operands[body.inputs[i]])) Add(condition[0].values, values[i].shape);
      }
    }
    return values;
  }

  Traces FollowOther(const Subgraph& subgraph, Operation& operation, const Traces& traces) {
    const absl::StatusOr<Arguments> arguments = MatchOperation(subgraph, operation);
    if (!arguments.ok()) return {};
    const Op op = arguments->spec().op;
    Trace result;
    Causes checked;
    bool checks_values = false;
    for (size_t i = 0; i < operation.inputs.size(); ++i) {
      const Argument& input = arguments->inputs()[i];
      const Trace& trace = traces[operation.inputs[i]];
      Add(input.port->is_parameter ? trace.values : trace.shape, result.shape);
      Add(op == Op::kShape || op == Op::kRank ? trace.shape : trace.values, result.values);
      if (!ChecksValues(op, input, i)) continue;
      checks_values = true;
      Add(trace.values, checked);
    }
    if (checked.empty()) checked = result.shape;
    // Importing has turned what follows from a fixed shape into constants.
    Blame(checked.empty() && checks_values ? resized_ : checked, operation);
    if (arguments->spec().counts_rows) result.shape = result.values;
    return Traces(operation.outputs.size(), result);
  }

  void Blame(const Causes& causes, Operation& operation) {
    if (operation.source == nullptr) return;
    const auto [text, is_new] = texts_.try_emplace(causes);
    if (is_new) text->second = Describe(causes);
    if (operation.source->suspects == text->second) return;
    SourceNode blamed = *operation.source;
    blamed.suspects = text->second;
    operation.source = std::make_shared<const SourceNode>(std::move(blamed));
  }

  // `the values of input "ids" and the shape of input "mask"`.
  std::string Describe(Causes causes) const {
    // An input's values come first, and include its shape.
    causes.erase(std::ranges::unique(causes, {}, &Cause::first).begin(), causes.end());
    if (causes.size() > kMostNamed) return "";
    std::string text;
    for (const auto& [input, aspect] : causes) {
      text +=
          Text(text.empty() ? "" : " and ", aspect == Aspect::kShape ? "the shape" : "the values",
               " of ", inputs_[input].label);
    }
    return std::ssize(text) <= kMaxSourceTextBytes ? text : "";
  }

  const std::span<const Suspect> inputs_;
  Model& model_;
  Causes resized_;
  std::map<Causes, std::string> texts_;
  int64_t steps_ = kMaxOperationArguments;  // Nested loops would otherwise multiply the work.
};

}  // namespace

std::string QuotedTail(std::string_view name) {
  constexpr size_t kLongest = 80;
  if (name.size() <= kLongest) return Quoted(name);
  name.remove_prefix(name.size() - kLongest);
  while (!name.empty() && (name[0] & 0xc0) == 0x80) name.remove_prefix(1);  // Within a character.
  return Quoted("..." + std::string(name));
}

void NameSuspects(std::span<const Suspect> inputs, Model& model) { Tracer(inputs, model).Run(); }

}  // namespace nnhal::importer
