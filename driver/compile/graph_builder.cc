#include "driver/compile/graph_builder.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "hal/base/checkpoint.h"
#include "hal/base/status.h"
#include "hal/graph/constant_bytes.h"
#include "hal/operations/built_in.h"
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

}  // namespace

// The analysis has seen to it that every code of an extension translates.
GraphBuilder::GraphBuilder(const SubgraphFacts& facts, std::span<const LoweringInput> inputs,
                           std::shared_ptr<SizeTable> sizes)
    : facts_(facts), context_(*facts.context) {
  graph_.relax_float32_to_float16 = facts.model->relax_float32_to_float16;
  graph_.hints = context_.hints;
  graph_.sizes = std::move(sizes);
  for (const LoweringInput& input : inputs) {
    Source& source = Define(input.operand, input.dimensions);
    source.omitted = input.omitted;
    static constexpr std::byte kNoBytes{};  // A null value would mean an unknown one.
    if (std::ranges::count(input.dimensions, 0) > 0) source.value = &kNoBytes;
    if (!input.value.empty()) source.value = input.value.data();
    graph_.inputs.push_back(source.tensor);
  }
}

void GraphBuilder::Reserve(size_t operations) {
  graph_.nodes.reserve(operations);
  graph_.tensors.reserve(graph_.tensors.size() + operations);
  sources_.reserve(sources_.size() + operations);
}

absl::Status GraphBuilder::AddOperation(int32_t index) {
  if (IsVendorOperation(facts_.subgraph().operations[index].type)) return AddVendorOperation(index);
  NNHAL_ASSIGN_OR_RETURN(const Arguments arguments, Match(index));
  NNHAL_ASSIGN_OR_RETURN(Resolution resolution, Resolve(arguments, {.sizes = graph_.sizes.get()}));
  AddNode(index, arguments, std::move(resolution));
  return absl::OkStatus();
}

// Validation saw declared shapes. Ranks that were unknown then, and omissions, are checked here.
absl::StatusOr<Arguments> GraphBuilder::Match(int32_t index) {
  Checkpoint(1000);
  const Operation& operation = facts_.subgraph().operations[index];
  ArgumentList inputs;
  for (const int32_t operand : operation.inputs) {
    const OperandFacts& known = facts_.operands[operand];
    if (known.is_deferred() && !sources_.contains(operand)) {
      NNHAL_RETURN_IF_ERROR(AddOperation(known.deferred_writer));
    }
    if (const auto found = sources_.find(operand); found != sources_.end()) {
      const Source& source = found->second;
      inputs.push_back({&source.info, source.omitted, source.value, nullptr, source.open_values});
    } else {
      inputs.push_back({&known.tensor, !known.is_constant(), known.tensor.constant.get()});
    }
  }
  ArgumentList outputs;
  for (const int32_t operand : operation.outputs) outputs.push_back({&Declared(operand)});
  return Arguments::Match(*FindOperation(operation.type), std::move(inputs), std::move(outputs));
}

void GraphBuilder::AddNode(int32_t index, const Arguments& arguments, Resolution resolution) {
  Node node = NodeFor(index, arguments);
  node.activation = resolution.activation;
  node.parameters = std::move(resolution.parameters);
  node.work = resolution.work;
  const bool has_elements =
      AddOutputs(facts_.subgraph().operations[index], resolution.output_shapes, node);
  const bool has_rows_to_count =
      arguments.spec().counts_rows && resolution.output_shapes[0][0] != 0;
  if (!has_elements && !has_rows_to_count) return;
  if (has_rows_to_count) {
    row_count_ = AddTensor(Int32Tensor({1}));
    node.outputs.push_back(row_count_);
  }
  graph_.nodes.push_back(std::move(node));
}

GraphBuilder::Source& GraphBuilder::AddResult(int32_t operand, const Dimensions& shape,
                                              std::shared_ptr<const std::byte> bytes) {
  Source& source = Define(operand, shape);
  source.is_arithmetic = true;
  source.value = bytes.get();
  graph_.tensors[source.tensor].constant = std::move(bytes);
  return source;
}

void GraphBuilder::AddUnresolved(int32_t index) {
  const Operation& operation = facts_.subgraph().operations[index];
  std::optional<Arguments> arguments;
  if (!IsVendorOperation(operation.type)) arguments = *MatchOperation(facts_.subgraph(), operation);
  const auto declare = [&](int32_t operand, const Port* port) {
    OperandInfo info = Declared(operand);
    if (port != nullptr && port->min_rank == port->max_rank) info.dimensions.resize(port->min_rank);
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

Graph GraphBuilder::Finish(std::span<const int32_t> outputs) && {
  for (const int32_t operand : outputs) graph_.outputs.push_back(OutputOf(operand));
  if (row_count_ != kNoTensor) graph_.outputs.push_back(row_count_);
  return std::move(graph_);
}

// Here an operation of either vocabulary becomes the general one.
Node GraphBuilder::NodeFor(int32_t index, const Arguments& arguments) {
  const Operation& operation = facts_.subgraph().operations[index];
  const OperationSpec& spec = arguments.spec();
  Node node = {.op = spec.op,
               .source_operations = {index},
               .source_name = spec.name,
               .source_node = operation.source};
  if (context_.backend.info().wants_sent_form) node.sent = SentForm(arguments);
  for (size_t i = 0; i < operation.inputs.size(); ++i) {
    const Argument& input = arguments.inputs()[i];
    if (input.port->is_parameter) continue;
    node.inputs.push_back(input.omitted ? kNoTensor : TensorOf(operation.inputs[i]));
  }
  if (spec.swaps_inputs) std::swap(node.inputs[0], node.inputs[1]);
  return node;
}

Node GraphBuilder::VendorNode(int32_t index) {
  const Operation& operation = facts_.subgraph().operations[index];
  const OperationType type =
      OperationType{*context_.codes.Translate(static_cast<int32_t>(operation.type))};
  Node node = {.op = Op::kVendor,
               .source_operations = {index},
               .sent = std::make_shared<const SentOperation>(SentOperation{type}),
               .source_node = operation.source};
  for (const int32_t operand : operation.inputs) {
    const bool omitted = Declared(operand).lifetime == OperandLifetime::kNoValue;
    node.inputs.push_back(omitted ? kNoTensor : TensorOf(operand));
  }
  return node;
}

// Returns whether any has elements.
bool GraphBuilder::AddOutputs(const Operation& operation, std::span<const Dimensions> shapes,
                              Node& node) {
  for (size_t i = 0; i < operation.outputs.size(); ++i) {
    node.outputs.push_back(Define(operation.outputs[i], shapes[i]).tensor);
  }
  return std::ranges::any_of(shapes,
                             [](const auto& shape) { return std::ranges::count(shape, 0) == 0; });
}

absl::Status GraphBuilder::AddVendorOperation(int32_t index) {
  Checkpoint(1000);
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

TensorId GraphBuilder::AddTensor(const OperandInfo& info,
                                 std::shared_ptr<const std::byte> constant) {
  Tensor& tensor = graph_.tensors.emplace_back(Tensor{TensorType::Of(info), std::move(constant)});
  const BackendInfo& backend = context_.backend.info();
  if (backend.wants_sent_form || !backend.extensions.empty()) {
    tensor.sent = std::make_shared<const OperandInfo>(*context_.codes.Translate(info));
  }
  return static_cast<TensorId>(graph_.tensors.size() - 1);
}

GraphBuilder::Source& GraphBuilder::Define(int32_t operand, const Dimensions& shape) {
  Source& source = sources_[operand];
  source.info = Declared(operand).WithExactShape(shape);
  source.tensor = AddTensor(source.info);
  return source;
}

// A constant joins the graph when a node first reads it as data.
TensorId GraphBuilder::TensorOf(int32_t operand) {
  if (const auto found = sources_.find(operand); found != sources_.end())
    return found->second.tensor;
  const auto [entry, is_new] = constants_.try_emplace(operand);
  if (!is_new) return entry->second;
  const KnownOperand& known = facts_.operands[operand].tensor;
  entry->second = AddTensor(known, known.constant);
  if (known.shared_channels != nullptr)
    graph_.tensors.back().quantization.channels = known.shared_channels;
  return entry->second;
}

// A graph's output needs a node to write it.
TensorId GraphBuilder::OutputOf(int32_t operand) {
  const auto found = sources_.find(operand);
  if (found == sources_.end() || !found->second.is_arithmetic) return TensorOf(operand);
  // Neither end has a sent form, in which a scalar would be no tensor.
  TensorId from = found->second.tensor;
  const Tensor result = {static_cast<const TensorType&>(graph_.tensors[from]),
                         graph_.tensors[from].constant};
  const auto append = [&](Tensor tensor) {
    graph_.tensors.push_back(std::move(tensor));
    return static_cast<TensorId>(graph_.tensors.size() - 1);
  };
  if (graph_.tensors[from].sent != nullptr) from = append(result);
  const TensorId copy = append({static_cast<const TensorType&>(result)});
  if (result.element_count() > 0)
    graph_.nodes.push_back({.op = Op::kReshape, .inputs = {from}, .outputs = {copy}});
  return copy;
}

}  // namespace nnhal::driver
