#include "driver/compile/lowering.h"

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "hal/base/status.h"
#include "hal/graph/constant_bytes.h"
#include "hal/operations/built_in.h"
#include "hal/operations/resolver.h"
#include "hal/operations/table.h"

namespace nnhal::driver {
namespace {

absl::Status CheckShapes(std::span<const Dimensions> resolved,
                         std::span<const OperandInfo> declared) {
  if (resolved.size() != declared.size()) {
    return InvalidArgument("needs ", Counted(std::ssize(resolved), "output"), ", got ",
                           declared.size());
  }
  for (size_t i = 0; i < resolved.size(); ++i) {
    NNHAL_RETURN_IF_ERROR(CheckedByteSize(declared[i], resolved[i]).status(), "output ", i);
    if (!Satisfies(resolved[i], declared[i].dimensions) ||
        resolved[i].empty() == declared[i].is_tensor()) {
      return InvalidArgument("output ", i, " is declared as ", declared[i], ", but its shape is ",
                             ShapeText(resolved[i]));
    }
  }
  return absl::OkStatus();
}

std::vector<RawParameter> RawParametersOf(const Arguments& arguments) {
  std::vector<RawParameter> parameters;
  for (int32_t i = 0; i < std::ssize(arguments.inputs()); ++i) {
    const Argument& input = arguments.inputs()[i];
    if (!input.port->is_parameter) continue;
    Tensor& tensor =
        parameters.emplace_back(RawParameter{i, input.port->name, {*input.info}}).value;
    if (!input.omitted) tensor.constant = CopyOfBytes(input.value, tensor.byte_size());
  }
  return parameters;
}

class GraphBuilder {
 public:
  GraphBuilder(const SubgraphFacts& facts, std::span<const LoweringInput> inputs) : facts_(facts) {
    graph_.relax_float32_to_float16 = facts.model->relax_float32_to_float16;
    graph_.hints = facts.context->hints;
    for (const LoweringInput& input : inputs) {
      const TensorId id = AddTensor({Declared(input.operand).WithShape(input.dimensions)});
      sources_[input.operand] = {id, input.omitted, input.value.data()};
      graph_.inputs.push_back(id);
    }
  }

  absl::Status AddOperation(int32_t index) {
    const Operation& operation = facts_.subgraph().operations[index];
    if (IsVendorOperation(operation.type)) return AddExtensionOperation(index);
    NNHAL_ASSIGN_OR_RETURN(const Arguments arguments, Match(operation));
    NNHAL_ASSIGN_OR_RETURN(Resolution resolution, Resolve(arguments));

    Node node = {.type = operation.type,
                 .activation = resolution.activation,
                 .parameters = std::move(resolution.parameters),
                 .source_operations = {index},
                 .work = resolution.work};
    // This comes first, since adding a tensor moves those that `arguments` point to.
    if (facts_.context->backend.info().wants_raw_parameters) {
      node.raw_parameters = RawParametersOf(arguments);
    }
    for (size_t i = 0; i < operation.inputs.size(); ++i) {
      const Argument& input = arguments.inputs()[i];
      if (input.port->is_parameter) continue;
      node.inputs.push_back(input.omitted ? kNoTensor : TensorOf(operation.inputs[i]));
    }
    if (!AddOutputs(operation, resolution.output_shapes, node)) return absl::OkStatus();
    if (arguments.spec().counts_rows) {
      row_count_ = AddTensor({Int32Tensor({1})});
      node.outputs.push_back(row_count_);
    }
    graph_.nodes.push_back(std::move(node));
    return absl::OkStatus();
  }

  Graph Finish(std::span<const int32_t> outputs) && {
    for (const int32_t operand : outputs) graph_.outputs.push_back(TensorOf(operand));
    if (row_count_ != kNoTensor) graph_.outputs.push_back(row_count_);
    return std::move(graph_);
  }

 private:
  struct Source {
    TensorId tensor = kNoTensor;
    bool omitted = false;
    const std::byte* value = nullptr;
  };

  const Operand& Declared(int32_t operand) const { return facts_.subgraph().operands[operand]; }

  // Returns whether any has elements.
  bool AddOutputs(const Operation& operation, std::span<const Dimensions> shapes, Node& node) {
    for (size_t i = 0; i < operation.outputs.size(); ++i) {
      const int32_t operand = operation.outputs[i];
      node.outputs.push_back(AddTensor({Declared(operand).WithShape(shapes[i])}));
      sources_[operand] = {node.outputs.back()};
    }
    return std::ranges::any_of(shapes, [](const auto& shape) { return ElementCount(shape) > 0; });
  }

  // The analysis has seen to it that every code translates.
  absl::Status AddExtensionOperation(int32_t index) {
    const Operation& operation = facts_.subgraph().operations[index];
    const ModelContext& context = *facts_.context;
    Node node = {
        .type = OperationType{*context.codes.Translate(static_cast<int32_t>(operation.type))},
        .source_operations = {index}};
    for (const int32_t operand : operation.inputs) {
      const bool omitted = Declared(operand).lifetime == OperandLifetime::kNoValue;
      node.inputs.push_back(omitted ? kNoTensor : TensorOf(operand));
    }
    std::vector<const Tensor*> inputs;
    inputs.reserve(node.inputs.size());
    for (const TensorId id : node.inputs) {
      inputs.push_back(id == kNoTensor ? nullptr : &graph_.tensors[id]);
    }
    std::vector<OperandInfo> outputs;
    outputs.reserve(operation.outputs.size());
    for (const int32_t operand : operation.outputs) {
      outputs.push_back(*context.codes.Translate(Declared(operand)));
    }
    NNHAL_ASSIGN_OR_RETURN(const ExtensionResolution resolution,
                           context.backend.ResolveExtension(node.type, inputs, outputs));
    NNHAL_RETURN_IF_ERROR(CheckShapes(resolution.output_shapes, outputs));
    node.work = resolution.work;
    if (AddOutputs(operation, resolution.output_shapes, node)) {
      graph_.nodes.push_back(std::move(node));
    }
    return absl::OkStatus();
  }

  TensorId AddTensor(Tensor tensor) {
    if (IsExtension(tensor.type)) tensor.type = facts_.context->codes.Translate(tensor)->type;
    graph_.tensors.push_back(std::move(tensor));
    return static_cast<TensorId>(graph_.tensors.size() - 1);
  }

  // A constant joins the graph when a node first reads it as data.
  TensorId TensorOf(int32_t operand) {
    const auto [entry, is_new] = sources_.try_emplace(operand);
    if (is_new) {
      const Tensor& constant = facts_.operands[operand].tensor;
      entry->second = {.tensor = AddTensor(constant), .value = constant.constant.get()};
    }
    return entry->second.tensor;
  }

  // Validation saw declared shapes. Ranks that were unknown then, and omissions, are checked here.
  absl::StatusOr<Arguments> Match(const Operation& operation) const {
    ArgumentList inputs;
    for (const int32_t operand : operation.inputs) {
      if (const auto found = sources_.find(operand); found != sources_.end()) {
        const Source& source = found->second;
        inputs.push_back({&graph_.tensors[source.tensor], source.omitted, source.value});
      } else {
        const Tensor& constant = facts_.operands[operand].tensor;
        inputs.push_back({&constant, constant.constant == nullptr, constant.constant.get()});
      }
    }
    ArgumentList outputs;
    for (const int32_t operand : operation.outputs) outputs.push_back({&Declared(operand)});
    return Arguments::Match(*FindOperation(operation.type), std::move(inputs), std::move(outputs));
  }

  const SubgraphFacts& facts_;
  Graph graph_;
  std::unordered_map<int32_t, Source> sources_;  // By operand.
  TensorId row_count_ = kNoTensor;
};

}  // namespace

absl::StatusOr<Graph> Lower(const SubgraphFacts& facts, std::span<const int32_t> operations,
                            std::span<const LoweringInput> inputs,
                            std::span<const int32_t> outputs) {
  GraphBuilder builder(facts, inputs);
  for (const int32_t index : operations) {
    NNHAL_RETURN_IF_ERROR(builder.AddOperation(index), OperationLabel(facts.subgraph(), index));
  }
  return std::move(builder).Finish(outputs);
}

}  // namespace nnhal::driver
