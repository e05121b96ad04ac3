#include "client/import/onnx/lowering.h"

#include <algorithm>
#include <set>
#include <utility>

#include "absl/strings/str_join.h"
#include "client/import/common/input_shapes.h"
#include "client/import/common/suspects.h"
#include "client/import/onnx/functions.h"
#include "client/import/onnx/operators/operators.h"
#include "client/import/onnx/scope.h"
#include "hal/validation/names.h"

namespace nnhal::onnx {
namespace {

using importer::QuotedTail;

std::set<std::string_view> InitializerNames(const Graph& graph) {
  std::set<std::string_view> names;
  for (const Tensor& tensor : graph.initializers) names.insert(tensor.name);
  return names;
}

// The file has no default sizes, so a caller who needs one gets 1.
absl::StatusOr<DeclaredInput> DescribeInput(const ValueInfo& value) {
  NNHAL_ASSIGN_OR_RETURN(OperandInfo info, Describe(value));
  Dimensions usual = info.dimensions;
  if (!info.is_exact) std::ranges::replace(usual, 0, 1);
  return DeclaredInput{value.name, std::move(info), DeclaredShape::Exactly(std::move(usual))};
}

// Those that have no default, and then the optional ones that the caller will give.
absl::StatusOr<std::vector<DeclaredInput>> DescribeInputs(const Graph& graph,
                                                          const ImportOptions& options) {
  const std::set<std::string_view> defaults = InitializerNames(graph);
  std::vector<const ValueInfo*> given;
  for (const ValueInfo& input : graph.inputs) {
    if (!defaults.contains(input.name)) given.push_back(&input);
  }
  for (const std::string& name : options.optional_inputs) {
    const auto input = std::ranges::find(graph.inputs, name, &ValueInfo::name);
    if (input == graph.inputs.end() || std::ranges::count(given, &*input) > 0) {
      return InvalidArgument(Quoted(name), " is no optional input, or is listed twice");
    }
    given.push_back(&*input);
  }
  std::vector<DeclaredInput> inputs;
  for (const ValueInfo* input : given) {
    NNHAL_ASSIGN_OR_RETURN(DeclaredInput described, DescribeInput(*input),
                           InputLabel(inputs.size(), input->name));
    inputs.push_back(std::move(described));
  }
  return inputs;
}

// "unsupported operators StringSplit, TfIdfVectorizer", or nothing.
std::string ListMissingOperators(const Source& source) {
  constexpr size_t kMostListed = 64;
  std::set<std::string> names;
  std::set<const Function*> called;
  for (std::vector<const Graph*> pending = {&source.graph}; !pending.empty();) {
    const Graph& graph = *pending.back();
    pending.pop_back();
    ForEachNode(graph, [&](const Node& node) {
      if (const Function* function = FunctionCalledBy(source, node)) {
        if (called.insert(function).second) pending.push_back(&function->body);
      } else if (FindRule(node) == nullptr && names.size() < kMostListed) {
        names.insert(PlainOrQuoted(OperatorName(node)));
      }
    });
  }
  if (names.empty()) return "";
  return Text("unsupported operator", names.size() > 1 ? "s " : " ", absl::StrJoin(names, ", "));
}

// A loop lowers its body several times and a function once for each call, so nesting multiplies
// the work. What is allowed grows only with what the file spells out.
int64_t StepsAllowedFor(const Source& source) {
  constexpr int64_t kFreeSteps = 150'000;
  constexpr int64_t kStepsPerValue = 1000;
  int64_t values = std::ssize(source.graph.initializers);
  const auto count = [&](const Node& node) { values += std::ssize(node.outputs); };
  ForEachNode(source.graph, count);
  for (const auto& [name, function] : source.functions) ForEachNode(function.body, count);
  return std::min(kFreeSteps + kStepsPerValue * values, Budget().steps);
}

class MainLowering {
 public:
  MainLowering(const Source& source, std::span<const DeclaredInput> inputs,
               std::span<const DeclaredShape> shapes)
      : source_(source), inputs_(inputs), shapes_(shapes), scope_(source, model_, budget_) {}

  absl::StatusOr<LoadedModel> Run(const std::shared_ptr<const Memory>& pool) && {
    const int64_t steps = budget_.steps = StepsAllowedFor(source_);
    absl::StatusOr<LoadedModel> loaded = Lower(pool);
    if (loaded.ok() || budget_.steps >= 0) return loaded;
    return OverLimit("importing takes more than ", steps,
                     " steps, the limit for this file: its loops, branches or "
                     "calls may nest too deeply");
  }

 private:
  absl::StatusOr<LoadedModel> Lower(const std::shared_ptr<const Memory>& pool) {
    for (size_t i = 0; i < inputs_.size(); ++i) {
      NNHAL_RETURN_IF_ERROR(AddInput(inputs_[i], shapes_[i]), InputLabel(i, inputs_[i].name));
    }
    scope_.AddInitializers(source_.graph);
    NNHAL_RETURN_IF_ERROR(AddNodes());
    std::vector<SourceOperand> outputs;
    for (const ValueInfo& output : source_.graph.outputs) {
      NNHAL_RETURN_IF_ERROR(AddOutput(output), "output ", outputs.size(), " ", Quoted(output.name));
      outputs.push_back({.name = output.name});
    }
    const auto finish = [this](Model& model) { importer::NameSuspects(suspects_, model); };
    NNHAL_ASSIGN_OR_RETURN(ValidatedModel model, model_.builder.Build(pool, finish));
    return LoadedModel{std::move(model), std::move(described_), std::move(outputs)};
  }

  absl::Status AddInput(const DeclaredInput& input, const DeclaredShape& shape) {
    OperandInfo info = input.info.WithDeclaredShape(shape);
    // In a model, sizes of one name must be equal. ONNX Runtime does not ask that, and many files
    // would fail it, so each name goes to its first size alone.
    const std::vector<std::string>& names = input.info.size_names;
    for (size_t axis = 0; names.size() == shape.dimensions.size() && axis < names.size(); ++axis) {
      const bool is_open = !shape.is_exact && shape.dimensions[axis] == 0;
      if (!is_open || names[axis].empty() || !size_names_.insert(names[axis]).second) continue;
      info.size_names.resize(names.size());
      info.size_names[axis] = names[axis];
    }
    const bool is_resized = IsFullyKnown(info) && shape != input.info.shape();
    scope_.Bind(input.name, Value{model_.builder.Input(std::move(info))});
    described_.push_back(
        {.name = input.name,
         .signature = IsFullyKnown(input.info) ? Dimensions() : input.info.dimensions,
         .size_names = names});
    suspects_.push_back({"input " + QuotedTail(input.name), is_resized});
    return model_.builder.status();
  }

  // Carries on past a node that is declined, so that one message can tell all that is missing.
  absl::Status AddNodes() {
    std::set<std::string_view> lost;
    std::set<std::string> declined;
    std::vector<std::string> reasons;
    const auto is_lost = [&](const std::string& name) {
      return !name.empty() && lost.contains(name);
    };
    scope_.queue() = NodeQueue(source_.graph);
    while (const Node* next = scope_.queue().Take()) {
      const Node& node = *next;
      const bool follows =
          std::ranges::any_of(node.inputs, is_lost) || std::ranges::any_of(node.captures, is_lost);
      const absl::Status status = follows ? absl::OkStatus() : scope_.AddNode(node);
      if (follows || !status.ok()) lost.insert(node.outputs.begin(), node.outputs.end());
      if (status.ok()) continue;
      if (!absl::IsUnimplemented(status) && reasons.empty()) return Blamed(node, status);
      if (declined.insert(OperatorName(node)).second) {
        reasons.push_back(Text(NodeLabel(node), ": ", status.message()));
      }
    }
    return reasons.empty() ? absl::OkStatus() : Unsupported(absl::StrJoin(reasons, "; "));
  }

  absl::Status Blamed(const Node& node, const absl::Status& fault) const {
    absl::Status status = WithContext(fault, NodeLabel(node));
    const std::string overrides = importer::DescribeOverrides(inputs_, shapes_);
    if (overrides.empty() || !absl::IsInvalidArgument(fault)) return status;
    return WithContext(status, "the graph cannot take " + overrides);
  }

  // The shape that the file declares is not believed, since many are stale.
  absl::Status AddOutput(const ValueInfo& output) {
    NNHAL_ASSIGN_OR_RETURN(const Value value, scope_.Read(output.name));
    if (value.sequence != nullptr) return Unsupported("it must be a tensor, got a sequence");
    Emitter to = scope_.emitter();
    const OperandType found = to.Info(value.operand).type;
    if (output.type != DataType::kUndefined) {
      NNHAL_ASSIGN_OR_RETURN(const OperandType declared, OperandTypeOf(output.type));
      if (declared != found) {
        return InvalidArgument("it is declared as ", ElementTypeOf(declared), ", and computed as ",
                               ElementTypeOf(found));
      }
    }
    to.Output(value.operand);
    return to.status();
  }

  const Source& source_;
  const std::span<const DeclaredInput> inputs_;
  const std::span<const DeclaredShape> shapes_;
  PartialModel model_;
  Budget budget_;
  Scope scope_;
  std::set<std::string_view> size_names_;
  std::vector<SourceOperand> described_;  // These two are by input.
  std::vector<importer::Suspect> suspects_;
};

}  // namespace

std::vector<std::string> OptionalInputsOf(const Graph& graph) {
  const std::set<std::string_view> defaults = InitializerNames(graph);
  std::vector<std::string> names;
  for (const ValueInfo& input : graph.inputs) {
    if (defaults.contains(input.name)) names.push_back(input.name);
  }
  return names;
}

absl::StatusOr<LoadedModel> LowerModel(const Source& source, const ImportOptions& options,
                                       const std::shared_ptr<const Memory>& pool) {
  if (const std::string missing = ListMissingOperators(source); !missing.empty()) {
    return Unsupported(missing);
  }
  NNHAL_ASSIGN_OR_RETURN(const auto inputs, DescribeInputs(source.graph, options));
  NNHAL_ASSIGN_OR_RETURN(const auto shapes, importer::ChooseInputShapes(inputs, options));
  const auto lower = [&](bool is_open) {
    return MainLowering(source, inputs, is_open ? shapes.open : shapes.fixed).Run(pool);
  };
  const bool has_shapes = options.choose_shapes || !options.input_shapes.empty();
  const bool is_open = options.keep_sizes_open || !has_shapes;
  absl::StatusOr<LoadedModel> loaded = lower(is_open);
  // Sizes of 1 are a guess, which may be to blame. Sizes that the caller chose may be what it
  // needs.
  if (!loaded.ok() && shapes.open != shapes.fixed && is_open == shapes.are_defaults_chosen) {
    loaded = lower(!is_open);
  }
  NNHAL_RETURN_IF_ERROR(loaded.status());
  absl::Status fit = importer::SetDefaultShapes(*loaded, shapes.defaults);
  if (!fit.ok() && shapes.are_defaults_chosen) return fit;
  return loaded;
}

}  // namespace nnhal::onnx
