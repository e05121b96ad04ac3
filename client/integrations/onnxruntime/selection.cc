#include "client/integrations/onnxruntime/selection.h"

#include <algorithm>
#include <iterator>
#include <map>
#include <set>
#include <unordered_set>
#include <utility>

#include "client/import/onnx/scope.h"
#include "client/integrations/onnxruntime/compilation.h"
#include "hal/model/source_node.h"

namespace nnhal::provider {
namespace {

// Adds what `found` knows of the shape. If the two disagree, ONNX Runtime's word stands.
void Refine(onnx::ValueInfo& value, const OperandInfo& found) {
  if (!found.shape().has_rank()) return;
  if (!value.shape) value.shape.emplace(found.rank(), -1);
  if (std::ssize(*value.shape) != found.rank()) return;
  for (int axis = 0; axis < found.rank(); ++axis) {
    int64_t& size = (*value.shape)[axis];
    if (size < 0 && (found.is_exact || found.dimensions[axis] > 0)) size = found.dimensions[axis];
  }
}

onnx::ValueInfo& InfoOf(ValueInfos& values, std::string_view name) {
  return values[std::string(name)];
}

using Objections = std::map<size_t, std::string>;  // By node.

// Lowers a part node by node, to learn which are at fault, and the shapes between them.
class Trial {
 public:
  Trial(const onnx::Source& source, const Dataflow& flow, ValueInfos& values)
      : flow_(flow), values_(values), scope_(source, model_, budget_) {
    scope_.AddInitializers(source.graph);
  }

  Objections Run(const Part& part) && {
    Objections objections;
    const auto blame = [&](size_t node, const absl::Status& status) {
      if (!status.ok()) objections.try_emplace(node, Text(status.message()));
    };
    for (const size_t node : part) blame(node, AddNode(flow_.nodes()[node]));
    for (const std::string_view name : flow_.OutputsOf(part)) {
      blame(*flow_.WriterOf(name),
            WithContext(onnx::Describe(InfoOf(values_, name)).status(), "its result"));
    }
    return objections;
  }

 private:
  // What comes from outside the part, or from a node that has failed, is an input.
  absl::Status AddNode(const onnx::Node& node) {
    for (const std::string_view name : ValuesReadBy(node)) {
      if (!flow_.IsConstant(name) && bound_.insert(name).second) scope_.Bind(name, AddInput(name));
    }
    NNHAL_RETURN_IF_ERROR(scope_.AddNode(node));
    for (const std::string& name : node.outputs) {
      if (name.empty()) continue;
      bound_.insert(name);
      NNHAL_ASSIGN_OR_RETURN(const onnx::Value value, scope_.Read(name));
      if (value.sequence == nullptr) Refine(values_[name], model_.builder.Info(value.operand));
    }
    return absl::OkStatus();
  }

  absl::StatusOr<onnx::Value> AddInput(std::string_view name) {
    NNHAL_ASSIGN_OR_RETURN(OperandInfo info, onnx::Describe(InfoOf(values_, name)));
    info.size_names.clear();
    return onnx::Value{model_.builder.Input(std::move(info))};
  }

  const Dataflow& flow_;
  ValueInfos& values_;
  importer::PartialModel model_;
  importer::Budget budget_;
  onnx::Scope scope_;
  std::unordered_set<std::string_view> bound_;
};

// The devices' reasons, by operation, for each that none of them supports.
absl::StatusOr<std::map<size_t, std::string>> AskDevices(const ValidatedModel& model,
                                                         std::span<const DeviceEntry> devices) {
  std::map<size_t, std::string> refusals;
  for (size_t i = 0; i < model->main.operations.size(); ++i) refusals[i] = "no device runs it";
  for (const DeviceEntry& entry : devices) {
    auto answers = entry.device->GetSupportedOperations(model);
    if (absl::IsInvalidArgument(answers.status())) {
      answers.emplace(model->main.operations.size(),
                      OperationSupport{.reason = Text(answers.status().message())});
    }
    NNHAL_RETURN_IF_ERROR(answers.status());
    for (size_t i = 0; i < answers->size(); ++i) {
      const OperationSupport& answer = (*answers)[i];
      if (answer.supported) refusals.erase(i);
      if (const auto found = refusals.find(i); found != refusals.end()) {
        found->second += Text("; ", entry.device->info().name, ": ", answer.reason);
      }
    }
    if (refusals.empty()) break;
  }
  return refusals;
}

// It starts from all the nodes, and gives up some until each part of the rest is sound. One round
// does for a graph that is taken whole.
class Selector {
 public:
  Selector(const HostGraph& graph, const Settings& settings, Verdicts verdicts)
      : source_(graph.source),
        settings_(settings),
        flow_(source_.graph),
        selection_{.verdicts = std::move(verdicts), .values = graph.values} {}

  absl::StatusOr<Selection> Select() && {
    for (bool is_settled = false; !is_settled;) {
      is_settled = true;
      selection_.parts = Partition(flow_, selection_.values, selection_.verdicts);
      for (const Part& part : selection_.parts) {
        if (sound_parts_.contains(part)) continue;
        NNHAL_ASSIGN_OR_RETURN(const Objections objections, Review(part));
        for (const auto& [node, why] : objections) selection_.verdicts[node].objection = why;
        if (objections.empty()) sound_parts_.insert(part);
        is_settled &= objections.empty();
      }
    }
    return std::move(selection_);
  }

 private:
  absl::StatusOr<Objections> Review(const Part& part) {
    if (Objections hidden = FindHiddenCaptures(part); !hidden.empty()) return hidden;
    const onnx::Source source = SourceOf(part);
    const absl::StatusOr<ValidatedModel> model = source.graph.outputs.empty()
                                                     ? Unsupported("nothing needs its result")
                                                     : LowerPart(source, settings_.precision);
    if (!model.ok()) return FindFaults(part, model.status());
    const std::vector<onnx::ValueInfo>& outputs = source.graph.outputs;
    for (size_t i = 0; i < outputs.size(); ++i) {
      Refine(selection_.values[outputs[i].name], model->interface()->outputs[i]);
    }
    NNHAL_ASSIGN_OR_RETURN(const auto refusals, AskDevices(*model, settings_.devices));
    Objections objections;
    if (refusals.empty()) return objections;
    Trial(source_, flow_, selection_.values).Run(part);  // For the shapes where it will be cut.
    std::map<int32_t, size_t> by_number;
    for (const size_t node : part) by_number[flow_.nodes()[node].number] = node;
    const Subgraph& main = (*model)->main;
    for (const auto& [index, refusal] : refusals) {
      // One without a source copies a value to an output.
      const Operation& operation = main.operations[index];
      const size_t output =
          std::ranges::find(main.outputs, operation.outputs[0]) - main.outputs.begin();
      objections.try_emplace(
          operation.source != nullptr
              ? by_number.at(operation.source->number)
              : *flow_.WriterOf(outputs[std::min(output, outputs.size() - 1)].name),
          refusal);
    }
    return objections;
  }

  Objections FindFaults(const Part& part, const absl::Status& failure) {
    Objections objections = Trial(source_, flow_, selection_.values).Run(part);
    if (!objections.empty()) return objections;
    for (const size_t node : part) objections[node] = Text(failure.message());
    return objections;
  }

  // As ONNX Runtime will hand it over.
  onnx::Source SourceOf(const Part& part) {
    onnx::Source source = {.opsets = source_.opsets};
    onnx::Graph& graph = source.graph;
    std::unordered_set<std::string_view> named;
    for (const size_t index : part) {
      const onnx::Node& node = flow_.nodes()[index];
      for (const std::string_view name : ValuesReadBy(node)) {
        if (!named.insert(name).second || flow_.IsConstant(name)) continue;
        graph.inputs.push_back(InfoOf(selection_.values, name));
      }
      named.insert(node.outputs.begin(), node.outputs.end());
      graph.nodes.push_back(node);
    }
    std::ranges::copy_if(source_.graph.initializers, std::back_inserter(graph.initializers),
                         [&](const onnx::Tensor& tensor) { return named.contains(tensor.name); });
    for (const std::string_view name : flow_.OutputsOf(part)) {
      graph.outputs.push_back(InfoOf(selection_.values, name));
    }
    return source;
  }

  // An older ONNX Runtime gives a part only the values that its nodes name as inputs.
  Objections FindHiddenCaptures(const Part& part) const {
    Objections objections;
    if (!RuntimeIsOlderThan("1.27")) return objections;
    std::unordered_set<std::string_view> named;
    for (const size_t node : part) {
      named.insert(flow_.nodes()[node].inputs.begin(), flow_.nodes()[node].inputs.end());
      named.insert(flow_.nodes()[node].outputs.begin(), flow_.nodes()[node].outputs.end());
    }
    for (const size_t node : part) {
      for (const std::string& name : flow_.nodes()[node].captures) {
        if (flow_.IsConstant(name) || named.contains(name)) continue;
        objections[node] =
            Text("this release of ONNX Runtime would not pass ", Quoted(name), " to its subgraphs");
      }
    }
    return objections;
  }

  const onnx::Source& source_;
  const Settings& settings_;
  const Dataflow flow_;
  Selection selection_;
  std::set<Part> sound_parts_;
};

}  // namespace

absl::StatusOr<Selection> SelectNodes(const HostGraph& graph, const Settings& settings,
                                      Verdicts verdicts) {
  return Selector(graph, settings, std::move(verdicts)).Select();
}

}  // namespace nnhal::provider
