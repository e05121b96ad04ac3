#include "client/model_builder.h"

#include <algorithm>
#include <atomic>

#include "hal/model/elements.h"
#include "hal/operations/built_in.h"
#include "hal/operations/built_in_types.h"
#include "hal/operations/resolver.h"
#include "hal/operations/table.h"

namespace nnhal {
namespace {

bool CanResolve(const Argument& input) {
  return input.omitted ||
         (IsFullyKnown(*input.info) && (input.value != nullptr || !input.port->is_parameter));
}

// Whether an output of `signature` has a type variable that none of its inputs has.
bool HasOwnOutputType(const Signature& signature) {
  return std::ranges::any_of(signature.outputs, [&](const Port& output) {
    const auto* variable = std::get_if<TypeVariable>(&output.type);
    return variable != nullptr && std::ranges::none_of(signature.inputs, [&](const Port& input) {
             const auto* other = std::get_if<TypeVariable>(&input.type);
             return other != nullptr && *other == *variable;
           });
  });
}

// Fails if the inputs fit several rows of the table, and these differ in that output. Only
// DEQUANTIZE has a natural choice.
absl::StatusOr<OperandType> OutputType(const OperationSpec& spec, const ArgumentList& inputs,
                                       size_t position) {
  const auto pick = [&](const std::vector<OperandType>& types) {
    return types[std::min(position, types.size() - 1)];  // The last may repeat.
  };
  NNHAL_ASSIGN_OR_RETURN(const auto first, Arguments::OutputTypesFor(spec, inputs));
  if (built_in::InNnapi(spec.type) == OperationType::kDequantize)
    return OperandType::kTensorFloat32;
  if (std::ranges::none_of(spec.signatures, HasOwnOutputType)) return pick(first);
  OperationSpec one_row = spec;
  for (const std::vector<OperandType>& row : spec.types) {
    one_row.types = {row};
    const auto other = Arguments::OutputTypesFor(one_row, inputs);
    if (other.ok() && pick(*other) != pick(first)) {
      return InvalidArgument("the type of output ", position, " must be given, since it could be ",
                             pick(first), " or ", pick(*other));
    }
  }
  return pick(first);
}

// Whether the input at `position` is a FLOAT32 whatever the types of the others.
bool IsAlwaysFloat32(const OperationSpec& spec, size_t position) {
  const auto has_it = [&](const Signature& signature) {
    if (position >= signature.inputs.size()) return false;
    const auto* type = std::get_if<OperandType>(&signature.inputs[position].type);
    return type != nullptr && *type == OperandType::kFloat32;
  };
  return std::ranges::any_of(spec.signatures, has_it);
}

}  // namespace

ModelBuilder::ModelBuilder() {
  static std::atomic<uint32_t> last_id = 0;
  id_ = ++last_id;
}

OperandId ModelBuilder::Input(OperandInfo info) {
  const OperandId input = AddOperand(std::move(info), OperandLifetime::kSubgraphInput, {});
  if (status_.ok()) graph_.inputs.push_back(input.index);
  return input;
}

void ModelBuilder::Output(OperandId operand) {
  if (Owns(operand) && IsComputed(graph_.operands[operand.index].lifetime)) {
    graph_.outputs.push_back(operand.index);
  } else {
    Keep(InvalidArgument("output ", graph_.outputs.size(),
                         " must be the result of one of this builder's operations"));
  }
}

OperandId ModelBuilder::BorrowedConstant(OperandInfo info, std::span<const std::byte> bytes) {
  return AddConstant(std::move(info), {.bytes = bytes});
}

OperandId ModelBuilder::SharedConstant(OperandInfo info, const ModelBuilder& owner,
                                       OperandId constant) {
  return AddConstant(std::move(info),
                     owner.Owns(constant) ? owner.contents_[constant.index] : OperandContent());
}

OperandId ModelBuilder::Ints(std::vector<int32_t> values) {
  OperandInfo info = Int32Tensor({std::ssize(values)});
  return Constant(std::move(info), std::move(values));
}

OperandId ModelBuilder::Omitted(OperandInfo info) {
  return AddOperand(std::move(info), OperandLifetime::kNoValue, {});
}

OperandId ModelBuilder::Reference(ModelBuilder subgraph) {
  if (!subgraph.status_.ok()) Keep(WithContext(subgraph.status_, "referenced subgraph"));
  DraftSubgraph draft = {std::move(subgraph.graph_), std::move(subgraph.contents_)};
  if (subgraph.drops_unused_) RemoveUnused(draft);
  return AddOperand({.type = OperandType::kSubgraph}, OperandLifetime::kSubgraph,
                    {.subgraph = std::make_shared<const DraftSubgraph>(std::move(draft))});
}

OperandId ModelBuilder::Apply(OperationType type, const std::vector<OperandOrScalar>& inputs,
                              std::optional<OperandInfo> output) {
  return ApplyMany(type, inputs, {std::move(output)}).front();
}

std::vector<OperandId> ModelBuilder::ApplyMany(OperationType type,
                                               const std::vector<OperandOrScalar>& inputs,
                                               size_t output_count) {
  return ApplyMany(type, inputs, std::vector<std::optional<OperandInfo>>(output_count));
}

std::vector<OperandId> ModelBuilder::ApplyMany(OperationType type,
                                               const std::vector<OperandOrScalar>& inputs,
                                               std::vector<std::optional<OperandInfo>> outputs) {
  std::vector<OperandId> results(outputs.size());
  if (!status_.ok()) return results;
  Operation operation = {.type = type, .source = source_};
  if (const absl::Status status = AddOperation(operation, inputs, std::move(outputs));
      !status.ok()) {
    // An importer names the file's node itself.
    status_ = source_ != nullptr
                  ? status
                  : WithContext(status, OperationLabel(std::ssize(graph_.operations), type));
    return results;
  }
  for (size_t i = 0; i < results.size(); ++i) results[i] = {id_, operation.outputs[i]};
  graph_.operations.push_back(std::move(operation));
  return results;
}

OperandInfo ModelBuilder::Info(OperandId operand) const {
  if (!Owns(operand)) return {};
  return graph_.operands[operand.index];
}

OperandLifetime ModelBuilder::Lifetime(OperandId operand) const {
  return Owns(operand) ? graph_.operands[operand.index].lifetime : OperandLifetime::kNoValue;
}

std::span<const std::byte> ModelBuilder::ConstantBytes(OperandId operand) const {
  return Owns(operand) ? contents_[operand.index].bytes : std::span<const std::byte>();
}

void ModelBuilder::Declare(OperandId result, const DeclaredShape& shape) {
  if (!IsComputed(Lifetime(result))) return;
  Operand& operand = graph_.operands[result.index];
  const std::optional<DeclaredShape> merged = MergeShapes(operand.shape(), shape);
  if (merged && operand.is_tensor() && CheckedByteSize(operand, merged->dimensions).ok()) {
    operand.dimensions = merged->dimensions;
    operand.is_exact = merged->is_exact && NeedsToBeExact(merged->dimensions);
  }
}

absl::StatusOr<Resolution> ModelBuilder::ResolveLastOperation() const {
  if (graph_.operations.empty()) return InvalidArgument("there is no operation");
  const Operation& operation = graph_.operations.back();
  const OperationSpec* spec = FindOperation(operation.type);
  if (spec == nullptr || spec->resolve == nullptr) return Unsupported("only a run resolves it");
  NNHAL_ASSIGN_OR_RETURN(
      const Arguments arguments,
      Arguments::Match(*spec, ArgumentsOf(operation.inputs), ArgumentsOf(operation.outputs)));
  if (!std::ranges::all_of(arguments.inputs(), CanResolve)) {
    return Unsupported("only a run resolves it");
  }
  return Resolve(arguments, {.keeps_rank_zero = keeps_rank_zero_});
}

ModelBuilder::Checkpoint ModelBuilder::Mark() const {
  return {graph_.operands.size(), graph_.operations.size(), graph_.inputs.size(),
          graph_.outputs.size(), status_};
}

void ModelBuilder::RollBack(const Checkpoint& checkpoint) {
  const auto truncate = [](auto& list, size_t size) { list.resize(std::min(list.size(), size)); };
  truncate(graph_.operands, checkpoint.operands);
  truncate(contents_, checkpoint.operands);
  truncate(graph_.operations, checkpoint.operations);
  truncate(graph_.inputs, checkpoint.inputs);
  truncate(graph_.outputs, checkpoint.outputs);
  status_ = checkpoint.status;
}

absl::StatusOr<ValidatedModel> ModelBuilder::Build(const std::shared_ptr<const Memory>& pool,
                                                   const FinishModel& finish) const {
  NNHAL_RETURN_IF_ERROR(status_);
  DraftSubgraph draft = {graph_, contents_};
  if (drops_unused_) RemoveUnused(draft);
  return AssembleModel(draft, relaxed_, pool, finish);
}

// Keeps `status` if it is the first error, and says whether all is still well.
bool ModelBuilder::Keep(const absl::Status& status) {
  status_.Update(status);
  return status_.ok();
}

bool ModelBuilder::Owns(OperandId operand) const {
  return operand.builder == id_ && operand.index >= 0 &&
         operand.index < std::ssize(graph_.operands);
}

OperandId ModelBuilder::AddOperand(OperandInfo info, OperandLifetime lifetime,
                                   OperandContent content) {
  if (lifetime != OperandLifetime::kSubgraphInput) info.size_names.clear();
  if (!Keep(ValidateOperandInfo(info))) return {};
  if ((info.type == OperandType::kSubgraph) != (content.subgraph != nullptr)) {
    Keep(InvalidArgument("a SUBGRAPH operand must come from Reference"));
    return {};
  }
  graph_.operands.push_back({std::move(info), lifetime});
  contents_.push_back(std::move(content));
  return {id_, static_cast<int32_t>(graph_.operands.size() - 1)};
}

OperandId ModelBuilder::AddConstant(OperandInfo info, OperandContent content) {
  info.is_exact = info.is_tensor() && NeedsToBeExact(info.dimensions);
  if (!Keep(ValidateOperandInfo(info))) return {};
  const int64_t size = std::ssize(content.bytes);
  if (size != info.byte_size()) {
    Keep(InvalidArgument("a constant ", info, " needs ", info.byte_size(), " bytes, got ", size));
  }
  const OperandLifetime lifetime = size <= kLargestCopiedConstant ? OperandLifetime::kConstantCopy
                                                                  : OperandLifetime::kConstantPool;
  return AddOperand(std::move(info), lifetime, std::move(content));
}

OperandId ModelBuilder::AddArgument(const OperandOrScalar& argument) {
  if (const auto* operand = std::get_if<OperandId>(&argument.value)) return *operand;
  const auto scalar = [this](OperandType type, double value) {
    std::vector<std::byte> bytes(ElementSize(type));
    StoreElement(ElementTypeOf(type), bytes.data(), 0, value);
    return Constant({.type = type}, std::move(bytes));
  };
  if (const auto* flag = std::get_if<bool>(&argument.value)) {
    return scalar(OperandType::kBool, *flag ? 1 : 0);
  }
  if (const auto* integer = std::get_if<int32_t>(&argument.value)) {
    return scalar(OperandType::kInt32, *integer);
  }
  return scalar(OperandType::kFloat32, std::get<double>(argument.value));
}

// Whether the types of its inputs suit the table, and give `first_output` if that is stated.
bool ModelBuilder::FitsAsItIs(const Operation& operation,
                              const std::optional<OperandInfo>& first_output) const {
  const OperationSpec* spec = FindOperation(operation.type);
  if (spec == nullptr) return false;
  const auto types = Arguments::OutputTypesFor(*spec, ArgumentsOf(operation.inputs));
  return types.ok() && (!first_output || types->front() == first_output->type);
}

// Makes a FLOAT16 of each real number whose type follows that of the tensors.
void ModelBuilder::NarrowReals(const Operation& operation,
                               const std::vector<OperandOrScalar>& inputs) {
  const OperationSpec* spec = FindOperation(operation.type);
  for (size_t i = 0; i < inputs.size(); ++i) {
    const double* real = std::get_if<double>(&inputs[i].value);
    if (real == nullptr || (spec != nullptr && IsAlwaysFloat32(*spec, i))) continue;
    const auto half = std::make_shared<const uint16_t>(DoubleToHalf(*real));
    graph_.operands[operation.inputs[i]].type = OperandType::kFloat16;
    contents_[operation.inputs[i]] = {.bytes = std::as_bytes(std::span(half.get(), 1)),
                                      .owner = half};
  }
}

absl::Status ModelBuilder::AddOperation(Operation& operation,
                                        const std::vector<OperandOrScalar>& inputs,
                                        std::vector<std::optional<OperandInfo>> outputs) {
  const bool is_vendors = IsVendorOperation(operation.type);
  if (!is_vendors && FindOperation(operation.type) == nullptr)
    return InvalidArgument("there is no such operation");
  bool has_float16 = !outputs.empty() && outputs[0] && outputs[0]->type == spec::kF16;
  for (const OperandOrScalar& input : inputs) {
    const OperandId operand = AddArgument(input);
    if (!Owns(operand)) {
      return InvalidArgument("input ", operation.inputs.size(), " is not from this builder");
    }
    operation.inputs.push_back(operand.index);
    has_float16 |= graph_.operands[operand.index].type == spec::kF16;
  }
  if (has_float16 && !FitsAsItIs(operation, outputs.empty() ? std::nullopt : outputs[0])) {
    NarrowReals(operation, inputs);
  }
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (!outputs[i]) {
      if (is_vendors) return InvalidArgument("the type of output ", i, " must be given");
      NNHAL_ASSIGN_OR_RETURN(outputs[i], DefaultOutput(operation, i));
    }
    operation.outputs.push_back(
        AddOperand(*std::move(outputs[i]), OperandLifetime::kTemporaryVariable, {}).index);
    NNHAL_RETURN_IF_ERROR(status_, "output ", i);
  }
  return is_vendors ? absl::OkStatus() : InferShapes(operation);
}

ArgumentList ModelBuilder::ArgumentsOf(std::span<const int32_t> indexes) const {
  static constexpr std::byte kNothing{};  // A null value would say that it is not known.
  ArgumentList arguments;
  for (const int32_t index : indexes) {
    const Operand& operand = graph_.operands[index];
    const std::span<const std::byte> bytes = contents_[index].bytes;
    const bool is_empty_constant = nnhal::IsConstant(operand.lifetime) && bytes.empty();
    arguments.push_back({&operand, operand.lifetime == OperandLifetime::kNoValue,
                         is_empty_constant ? &kNothing : bytes.data()});
  }
  return arguments;
}

absl::StatusOr<OperandInfo> ModelBuilder::DefaultOutput(const Operation& operation,
                                                        size_t position) const {
  if (IsControlFlow(operation.type)) return ControlFlowOutput(operation, position);
  NNHAL_ASSIGN_OR_RETURN(
      const OperandType type,
      OutputType(*FindOperation(operation.type), ArgumentsOf(operation.inputs), position));
  if (!IsQuantized(type)) return OperandInfo{.type = type};
  for (const int32_t input : operation.inputs) {
    if (graph_.operands[input].type == type) return graph_.operands[input].WithShape({});
  }
  return InvalidArgument("output ", position, " is a ", type, ", so its scale must be given");
}

// A result of IF comes from either branch. One of WHILE comes from the body, or is the first value
// if there is no pass. Its shape is what both sources agree on.
absl::StatusOr<OperandInfo> ModelBuilder::ControlFlowOutput(const Operation& operation,
                                                            size_t position) const {
  const auto source = [&](size_t input) -> const OperandInfo* {
    if (input >= operation.inputs.size()) return nullptr;
    const OperandContent& content = contents_[operation.inputs[input]];
    if (content.subgraph == nullptr) return &graph_.operands[operation.inputs[input]];
    const Subgraph& graph = content.subgraph->graph;
    return position < graph.outputs.size() ? &graph.operands[graph.outputs[position]] : nullptr;
  };
  const OperandInfo* first = source(1);
  const OperandInfo* second = source(operation.type == OperationType::kIf ? 2 : 2 + position);
  if (first == nullptr || second == nullptr) {
    return InvalidArgument("its subgraphs and values give no output ", position);
  }
  return first->shape() == second->shape() ? *first : first->WithShape({});
}

absl::Status ModelBuilder::InferShapes(const Operation& operation) {
  const OperationSpec& spec = *FindOperation(operation.type);
  NNHAL_ASSIGN_OR_RETURN(
      const Arguments arguments,
      Arguments::Match(spec, ArgumentsOf(operation.inputs), ArgumentsOf(operation.outputs)));
  if (spec.resolve == nullptr || !std::ranges::all_of(arguments.inputs(), CanResolve)) {
    return absl::OkStatus();
  }
  NNHAL_ASSIGN_OR_RETURN(Resolution resolution,
                         Resolve(arguments, {.keeps_rank_zero = keeps_rank_zero_}));
  const bool may_be_exact = !spec.counts_rows && MayDeclareExactResults(graph_, operation);
  for (size_t i = 0; i < operation.outputs.size(); ++i) {
    Operand& output = graph_.operands[operation.outputs[i]];
    Dimensions& resolved = resolution.output_shapes[i];
    if (output.is_exact) continue;
    // The resolved number of rows is only a bound.
    if (spec.counts_rows && !resolved.empty())
      resolved[0] = output.rank() == 0 ? 0 : output.dimensions[0];
    output.is_exact = may_be_exact && output.is_tensor() && NeedsToBeExact(resolved);
    output.dimensions = std::move(resolved);
  }
  return absl::OkStatus();
}

}  // namespace nnhal
