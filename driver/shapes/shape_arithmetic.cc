#include "driver/shapes/shape_arithmetic.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "driver/passes/evaluate.h"
#include "hal/model/elements.h"
#include "hal/operations/built_in.h"
#include "hal/operations/table.h"

namespace nnhal::driver {
namespace {

bool IsSmall(const OperandFacts& operand) {
  return operand.resolved && operand.tensor.element_count() <= kMostArithmeticElements;
}

// Whether the results are about as small as the inputs, whatever their values.
bool StaysSmall(Op op) {
  using enum Op;
  constexpr Op kOps[] = {kShape, kRank, kReshape, kSlice, kConcat, kSplit, kGather, kReduce};
  return IsElementwise(op) || std::ranges::count(kOps, op) > 0;
}

// A later segment or the caller gets a result through a copy on the device.
bool CanHandOver(const Backend& backend, const OperandInfo& result) {
  const Tensor tensor = {{ElementTypeOf(result.type), Dimensions(result.rank(), 1)}};
  const Graph copy = {.tensors = {tensor, tensor},
                      .nodes = {{.op = Op::kReshape, .inputs = {0}, .outputs = {1}}},
                      .inputs = {0},
                      .outputs = {1}};
  return backend.Supports(copy, copy.nodes[0]).ok();
}

bool CanEvaluate(const SubgraphFacts& facts, const Operation& operation) {
  const Backend& backend = facts.context->backend;
  if (!backend.info().optimizations.fold_constants || IsVendorOperation(operation.type) ||
      IsControlFlow(operation.type)) {
    return false;
  }
  const OperationSpec& spec = *FindOperation(operation.type);
  if (spec.counts_rows || spec.op > Op::kCumsum) return false;
  const auto is_plain = [&](int32_t operand) {
    return !IsQuantized(facts.operands[operand].tensor.type);
  };
  return (ReadsOnlyShape(spec.op) || std::ranges::all_of(operation.inputs, is_plain)) &&
         std::ranges::all_of(operation.outputs, [&](int32_t operand) {
           const OperandFacts& result = facts.operands[operand];
           return is_plain(operand) && (result.resolved ? IsSmall(result) : StaysSmall(spec.op)) &&
                  CanHandOver(backend, result.tensor);
         });
}

// Whether a segment has the operand's value before it runs, without reading anything back.
bool IsAtHand(const SubgraphFacts& facts, int32_t operand) {
  const OperandFacts& known = facts.operands[operand];
  return known.follows_from_shapes || (known.tensor.constant != nullptr && IsSmall(known)) ||
         facts.subgraph().operands[operand].lifetime == OperandLifetime::kNoValue;
}

}  // namespace

bool MarkIfShapeArithmetic(SubgraphFacts& facts, int32_t index) {
  const Operation& operation = facts.subgraph().operations[index];
  if (IsVendorOperation(operation.type)) return false;
  const auto follows = [&](int32_t operand) { return facts.operands[operand].follows_from_shapes; };
  const auto is_at_hand = [&](int32_t operand) { return IsAtHand(facts, operand); };
  const bool is_arithmetic = ReadsOnlyShape(FindOperation(operation.type)->op)
                                 ? !facts.operands[operation.inputs[0]].resolved
                                 : std::ranges::any_of(operation.inputs, follows) &&
                                       std::ranges::all_of(operation.inputs, is_at_hand);
  if (!is_arithmetic || !CanEvaluate(facts, operation)) return false;
  for (const int32_t operand : operation.outputs)
    facts.operands[operand].follows_from_shapes = true;
  return true;
}

std::vector<bool> FindShapeArithmetic(const SubgraphFacts& facts, const SubgraphPart& part) {
  const Subgraph& subgraph = facts.subgraph();
  std::vector<bool> is_arithmetic(subgraph.operations.size());

  // What follows from small inputs is evaluated only if a shape depends on it. Otherwise each new
  // value would take a specialization.
  std::vector<bool> is_available(subgraph.operands.size());
  for (const int32_t operand : part.inputs)
    is_available[operand] = IsSmall(facts.operands[operand]);
  std::vector<bool> is_candidate(subgraph.operations.size());
  for (const int32_t index : part.operations) {
    const Operation& operation = subgraph.operations[index];
    const OperationFacts& known = facts.operations[index];
    if (known.state == OperationState::kFolded || known.state == OperationState::kControlFlow)
      continue;
    is_arithmetic[index] = std::ranges::any_of(operation.outputs, [&](int32_t operand) {
      return facts.operands[operand].follows_from_shapes;
    });
    is_candidate[index] = std::ranges::all_of(operation.inputs, [&](int32_t operand) {
      return is_available[operand] || IsAtHand(facts, operand);
    });
    for (const int32_t operand : operation.outputs)
      is_available[operand] = is_candidate[index] && IsSmall(facts.operands[operand]);
  }

  std::vector<bool> steers(subgraph.operands.size());
  for (const int32_t index : std::views::reverse(part.operations)) {
    const Operation& operation = subgraph.operations[index];
    if (is_candidate[index] &&
        std::ranges::any_of(operation.outputs,
                            [&](int32_t operand) -> bool { return steers[operand]; }) &&
        CanEvaluate(facts, operation)) {
      is_arithmetic[index] = true;
    }
    for (const int32_t operand : OperandsToRead(facts, index, is_arithmetic[index]))
      steers[operand] = true;
  }
  return is_arithmetic;
}

std::vector<int32_t> OperandsToRead(const SubgraphFacts& facts, int32_t index, bool is_arithmetic) {
  const Operation& operation = facts.subgraph().operations[index];
  if (is_arithmetic) {
    return ReadsOnlyShape(FindOperation(operation.type)->op) ? std::vector<int32_t>()
                                                             : operation.inputs;
  }
  if (facts.operations[index].state != OperationState::kUnresolved ||
      IsVendorOperation(operation.type))
    return {};
  const absl::StatusOr<Arguments> arguments = MatchOperation(facts.subgraph(), operation);
  std::vector<int32_t> parameters;
  for (size_t i = 0; i < operation.inputs.size(); ++i) {
    if (arguments->inputs()[i].port->is_parameter) parameters.push_back(operation.inputs[i]);
  }
  return parameters;
}

absl::StatusOr<Values> EvaluateArithmetic(const Arguments& arguments, const Resolution& resolution,
                                          Backend& folder) {
  const OperationSpec& spec = arguments.spec();
  if (ReadsOnlyShape(spec.op)) {
    return Values{ShapeBytes(spec.op, arguments.inputs()[0].info->dimensions,
                             ElementTypeOf(arguments.Output().type))};
  }
  Graph graph;
  Node node = {.op = spec.op,
               .activation = resolution.activation,
               .parameters = resolution.parameters,
               .source_name = spec.name};
  for (const Argument& input : arguments.inputs()) {
    if (input.port->is_parameter) continue;
    node.inputs.push_back(input.omitted ? kNoTensor : static_cast<TensorId>(graph.tensors.size()));
    if (input.omitted) continue;
    if (input.value == nullptr)
      return OverLimit(input.port->name, " is too large for arithmetic on shapes");
    graph.tensors.push_back({TensorType::Of(*input.info), {std::shared_ptr<void>(), input.value}});
  }
  if (spec.swaps_inputs) std::swap(node.inputs[0], node.inputs[1]);

  Values values;
  std::vector<std::span<std::byte>> places;
  for (size_t i = 0; i < arguments.outputs().size(); ++i) {
    const TensorType type = {ElementTypeOf(arguments.Output(i).type), resolution.output_shapes[i]};
    if (type.byte_size() > kMaxParameterBytes)
      return OverLimit("output ", i, " is too large for arithmetic on shapes");
    const auto bytes = std::make_shared<std::vector<std::byte>>(type.byte_size() + 1);
    values.emplace_back(bytes, bytes->data());
    places.emplace_back(bytes->data(), type.byte_size());
    node.outputs.push_back(static_cast<TensorId>(graph.tensors.size()));
    graph.tensors.push_back({type});
  }
  if (std::ranges::all_of(places, [](const auto& place) { return place.empty(); })) return values;
  graph.outputs = node.outputs;
  graph.nodes.push_back(std::move(node));
  NNHAL_RETURN_IF_ERROR(Evaluate(graph, folder, places));
  return values;
}

std::shared_ptr<const std::byte> ShapeBytes(Op op, const Dimensions& shape, ElementType element) {
  return BytesOf(element, op == Op::kShape ? shape : Dimensions{std::ssize(shape)});
}

std::shared_ptr<const std::byte> BytesOf(ElementType element, std::span<const int64_t> integers) {
  const auto bytes =
      std::make_shared<std::vector<std::byte>>(ByteSize(element, std::ssize(integers)) + 1);
  for (int64_t i = 0; i < std::ssize(integers); ++i)
    StoreInteger(element, bytes->data(), i, integers[i]);
  return {bytes, bytes->data()};
}

}  // namespace nnhal::driver
