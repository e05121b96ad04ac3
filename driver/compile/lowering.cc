#include "driver/compile/lowering.h"

#include <algorithm>
#include <optional>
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
    if (!Satisfies(resolved[i], declared[i].shape()) ||
        resolved[i].empty() == (declared[i].is_tensor() && !declared[i].is_exact)) {
      return InvalidArgument("output ", i, " is declared as ", declared[i], ", but its shape is ",
                             ShapeText(resolved[i]));
    }
  }
  return absl::OkStatus();
}

std::shared_ptr<const SentOperation> SentForm(const Arguments& arguments) {
  SentOperation sent = {arguments.spec().type};
  for (int32_t i = 0; i < std::ssize(arguments.inputs()); ++i) {
    const Argument& input = arguments.inputs()[i];
    if (!input.port->is_parameter) continue;
    sent.parameters.push_back({i, input.port->name, *input.info});
    if (!input.omitted && input.value != nullptr) {
      sent.parameters.back().value = CopyOfBytes(input.value, input.info->byte_size());
    }
  }
  return std::make_shared<const SentOperation>(std::move(sent));
}

// The analysis has seen to it that every code of an extension translates.
class GraphBuilder {
 public:
  GraphBuilder(const SubgraphFacts& facts, std::span<const LoweringInput> inputs,
               std::shared_ptr<SizeTable> sizes)
      : facts_(facts), context_(*facts.context) {
    graph_.relax_float32_to_float16 = facts.model->relax_float32_to_float16;
    graph_.hints = context_.hints;
    graph_.sizes = std::move(sizes);
    for (const LoweringInput& input : inputs) {
      Source& source = Define(input.operand, input.dimensions);
      source.omitted = input.omitted;
      static constexpr std::byte kNoBytes{};  // A null value would mean an unknown one.
      source.value = input.value.empty() ? &kNoBytes : input.value.data();
      graph_.inputs.push_back(source.tensor);
    }
  }

  absl::Status AddOperation(int32_t index) {
    const Operation& operation = facts_.subgraph().operations[index];
    if (IsVendorOperation(operation.type)) return AddVendorOperation(index);
    for (const int32_t operand : operation.inputs) {
      const OperandFacts& input = facts_.operands[operand];
      if (input.is_deferred() && !sources_.contains(operand)) {
        NNHAL_RETURN_IF_ERROR(AddOperation(input.deferred_writer));
      }
    }
    NNHAL_ASSIGN_OR_RETURN(const Arguments arguments, Match(operation));
    NNHAL_ASSIGN_OR_RETURN(Resolution resolution,
                           Resolve(arguments, {.sizes = graph_.sizes.get()}));

    Node node = NodeFor(index, arguments);
    node.activation = resolution.activation;
    node.parameters = std::move(resolution.parameters);
    node.work = resolution.work;
    const bool has_elements = AddOutputs(operation, resolution.output_shapes, node);
    const bool has_rows_to_count =
        arguments.spec().counts_rows && resolution.output_shapes[0][0] > 0;
    if (!has_elements && !has_rows_to_count) return absl::OkStatus();
    if (has_rows_to_count) {
      row_count_ = AddTensor(Int32Tensor({1}));
      node.outputs.push_back(row_count_);
    }
    graph_.nodes.push_back(std::move(node));
    return absl::OkStatus();
  }

  void AddUnresolved(int32_t index) {
    const Operation& operation = facts_.subgraph().operations[index];
    std::optional<Arguments> arguments;
    if (!IsVendorOperation(operation.type))
      arguments = *MatchOperation(facts_.subgraph(), operation);
    const auto declare = [&](int32_t operand, const Port* port) {
      OperandInfo info = Declared(operand);
      if (port != nullptr && port->min_rank == port->max_rank)
        info.dimensions.resize(port->min_rank);
      const TensorId id = AddTensor(info);
      if (graph_.tensors[id].sent != nullptr)
        graph_.tensors[id].sent =
            std::make_shared<const OperandInfo>(*context_.codes.Translate(Declared(operand)));
      return sources_.insert_or_assign(operand, Source{std::move(info), id}).first->second.tensor;
    };
    for (size_t i = 0; i < operation.inputs.size(); ++i) {
      const Port* port = arguments ? arguments->inputs()[i].port : nullptr;
      if (port == nullptr || !port->is_parameter)
        graph_.inputs.push_back(declare(operation.inputs[i], port));
    }
    Node node = arguments ? NodeFor(index, *arguments) : VendorNode(index);
    for (size_t i = 0; i < operation.outputs.size(); ++i) {
      node.outputs.push_back(
          declare(operation.outputs[i], arguments ? arguments->outputs()[i].port : nullptr));
    }
    graph_.nodes.push_back(std::move(node));
  }

  Graph Finish(std::span<const int32_t> outputs) && {
    for (const int32_t operand : outputs) graph_.outputs.push_back(TensorOf(operand));
    if (row_count_ != kNoTensor) graph_.outputs.push_back(row_count_);
    return std::move(graph_);
  }

 private:
  struct Source {
    OperandInfo info;  // With its resolved shape.
    TensorId tensor = kNoTensor;
    bool omitted = false;
    const std::byte* value = nullptr;
  };

  const Operand& Declared(int32_t operand) const { return facts_.subgraph().operands[operand]; }

  // Here an operation of either vocabulary becomes the general one.
  Node NodeFor(int32_t index, const Arguments& arguments) {
    const Operation& operation = facts_.subgraph().operations[index];
    const OperationSpec& spec = arguments.spec();
    Node node = {.op = spec.op, .source_operations = {index}, .source_name = spec.name};
    if (context_.backend.info().wants_sent_form) node.sent = SentForm(arguments);
    for (size_t i = 0; i < operation.inputs.size(); ++i) {
      const Argument& input = arguments.inputs()[i];
      if (input.port->is_parameter) continue;
      node.inputs.push_back(input.omitted ? kNoTensor : TensorOf(operation.inputs[i]));
    }
    if (spec.swaps_inputs) std::swap(node.inputs[0], node.inputs[1]);
    return node;
  }

  Node VendorNode(int32_t index) {
    const Operation& operation = facts_.subgraph().operations[index];
    const OperationType type =
        OperationType{*context_.codes.Translate(static_cast<int32_t>(operation.type))};
    Node node = {.op = Op::kVendor,
                 .source_operations = {index},
                 .sent = std::make_shared<const SentOperation>(SentOperation{type})};
    for (const int32_t operand : operation.inputs) {
      const bool omitted = Declared(operand).lifetime == OperandLifetime::kNoValue;
      node.inputs.push_back(omitted ? kNoTensor : TensorOf(operand));
    }
    return node;
  }

  // Returns whether any has elements.
  bool AddOutputs(const Operation& operation, std::span<const Dimensions> shapes, Node& node) {
    for (size_t i = 0; i < operation.outputs.size(); ++i) {
      node.outputs.push_back(Define(operation.outputs[i], shapes[i]).tensor);
    }
    return std::ranges::any_of(shapes,
                               [](const auto& shape) { return std::ranges::count(shape, 0) == 0; });
  }

  absl::Status AddVendorOperation(int32_t index) {
    if (graph_.sizes != nullptr) return Unsupported("its sizes must be known");
    const Operation& operation = facts_.subgraph().operations[index];
    Node node = VendorNode(index);
    std::vector<const Tensor*> inputs;
    inputs.reserve(node.inputs.size());
    for (const TensorId id : node.inputs) {
      inputs.push_back(id == kNoTensor ? nullptr : &graph_.tensors[id]);
    }
    std::vector<OperandInfo> outputs;
    outputs.reserve(operation.outputs.size());
    for (const int32_t operand : operation.outputs) {
      outputs.push_back(*context_.codes.Translate(Declared(operand)));
    }
    NNHAL_ASSIGN_OR_RETURN(const ExtensionResolution resolution,
                           context_.backend.ResolveExtension(node.sent->type, inputs, outputs));
    NNHAL_RETURN_IF_ERROR(CheckShapes(resolution.output_shapes, outputs));
    node.work = resolution.work;
    if (AddOutputs(operation, resolution.output_shapes, node)) {
      graph_.nodes.push_back(std::move(node));
    }
    return absl::OkStatus();
  }

  TensorId AddTensor(const OperandInfo& info, std::shared_ptr<const std::byte> constant = nullptr) {
    Tensor& tensor = graph_.tensors.emplace_back(Tensor{TensorType::Of(info), std::move(constant)});
    const BackendInfo& backend = context_.backend.info();
    if (backend.wants_sent_form || !backend.extensions.empty()) {
      tensor.sent = std::make_shared<const OperandInfo>(*context_.codes.Translate(info));
    }
    return static_cast<TensorId>(graph_.tensors.size() - 1);
  }

  Source& Define(int32_t operand, const Dimensions& shape) {
    Source& source = sources_[operand];
    source.info = Declared(operand).WithExactShape(shape);
    source.tensor = AddTensor(source.info);
    return source;
  }

  // A constant joins the graph when a node first reads it as data.
  TensorId TensorOf(int32_t operand) {
    if (const auto found = sources_.find(operand); found != sources_.end())
      return found->second.tensor;
    const auto [entry, is_new] = constants_.try_emplace(operand);
    const KnownOperand& known = facts_.operands[operand].tensor;
    if (is_new) entry->second = AddTensor(known, known.constant);
    return entry->second;
  }

  // Validation saw declared shapes. Ranks that were unknown then, and omissions, are checked here.
  absl::StatusOr<Arguments> Match(const Operation& operation) const {
    ArgumentList inputs;
    for (const int32_t operand : operation.inputs) {
      if (const auto found = sources_.find(operand); found != sources_.end()) {
        const Source& source = found->second;
        inputs.push_back({&source.info, source.omitted, source.value});
      } else {
        const KnownOperand& known = facts_.operands[operand].tensor;
        inputs.push_back({&known, known.constant == nullptr, known.constant.get()});
      }
    }
    ArgumentList outputs;
    for (const int32_t operand : operation.outputs) outputs.push_back({&Declared(operand)});
    return Arguments::Match(*FindOperation(operation.type), std::move(inputs), std::move(outputs));
  }

  const SubgraphFacts& facts_;
  const ModelContext& context_;
  Graph graph_;
  std::unordered_map<int32_t, Source> sources_;  // Both by operand.
  std::unordered_map<int32_t, TensorId> constants_;
  TensorId row_count_ = kNoTensor;
};

}  // namespace

absl::StatusOr<Graph> Lower(const SubgraphFacts& facts, std::span<const int32_t> operations,
                            std::span<const LoweringInput> inputs, std::span<const int32_t> outputs,
                            std::shared_ptr<SizeTable> sizes) {
  GraphBuilder builder(facts, inputs, std::move(sizes));
  for (const int32_t index : operations) {
    NNHAL_RETURN_IF_ERROR(builder.AddOperation(index), OperationLabel(facts.subgraph(), index));
  }
  return std::move(builder).Finish(outputs);
}

Graph LowerUnresolved(const SubgraphFacts& facts, int32_t operation) {
  GraphBuilder builder(facts, {}, nullptr);
  builder.AddUnresolved(operation);
  return std::move(builder).Finish(facts.subgraph().operations[operation].outputs);
}

}  // namespace nnhal::driver
