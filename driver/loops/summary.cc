#include "driver/loops/summary.h"

#include <algorithm>
#include <utility>

#include "hal/base/checkpoint.h"
#include "hal/model/elements.h"
#include "hal/operations/built_in_types.h"
#include "hal/operations/table.h"

namespace nnhal::driver::loops {
namespace {

using Type = OperationType;

bool IsWide(const OperandInfo& tensor) { return tensor.type == OperandType::kTensorInt64; }

int64_t CountCells(const OperandFacts& operand) {
  const KnownOperand& tensor = operand.tensor;
  const bool is_followed = operand.resolved && tensor.element_count() <= kMostCells &&
                           (tensor.type == OperandType::kTensorInt32 || IsWide(tensor) ||
                            tensor.type == OperandType::kTensorBool8);
  return is_followed ? tensor.element_count() : 0;
}

// Whether the operation gives the same on int64 as the algebra does, which wraps at 32 bits.
bool CannotWrap(Type type, Expr a, Expr b) {
  const Interval x = a != nullptr ? a->range : kAnyInteger;
  const Interval y = b != nullptr ? b->range : kAnyInteger;
  switch (type) {
    case Type::kAdd:
      return kAnyInteger.Contains({x.lowest + y.lowest, x.highest + y.highest});
    case Type::kSub:
      return kAnyInteger.Contains({x.lowest - y.highest, x.highest - y.lowest});
    case Type::kMul: {
      const auto [lowest, highest] = std::minmax(
          {x.lowest * y.lowest, x.lowest * y.highest, x.highest * y.lowest, x.highest * y.highest});
      return kAnyInteger.Contains({lowest, highest});
    }
    case Type::kDiv:
    case Type::kNeg:
    case Type::kAbs:
      return x.lowest > INT32_MIN;
    default:
      return true;
  }
}

// FLOOR_MOD and TRUNCATE_DIV, which are followed only by a positive constant.
Expr EvaluateDivision(Algebra& algebra, Type type, Expr a, Expr b) {
  using enum Operator;
  if (ConstantOf(b).value_or(0) <= 0) return nullptr;
  const Expr floor = algebra.Make(kDivide, {a, b});
  const Expr multiple = algebra.Multiply(floor, b);
  if (type == built_in::kFloorMod) return algebra.Subtract(a, multiple);
  const Expr is_negative = algebra.Make(kLess, {a, algebra.Constant(0)});
  const Expr was_rounded_away =
      algebra.Make(kAnd, {is_negative, algebra.Not(algebra.Make(kEqual, {a, multiple}))});
  return algebra.Make(kSelect, {was_rounded_away, algebra.Add(floor, algebra.Constant(1)), floor});
}

// Unknown for an operation that is not elementwise.
Expr EvaluateElement(Algebra& algebra, Type type, Expr a, Expr b, Expr c) {
  using enum Operator;
  if (type == built_in::kFloorMod || type == built_in::kTruncateDiv)
    return EvaluateDivision(algebra, type, a, b);
  switch (type) {
    case Type::kAdd:
      return algebra.Add(a, b);
    case Type::kSub:
      return algebra.Subtract(a, b);
    case Type::kMul:
      return algebra.Multiply(a, b);
    case Type::kDiv:
      return algebra.Make(kDivide, {a, b});
    case Type::kNeg:
      return algebra.Scale(a, -1);
    case Type::kAbs:
      return algebra.Make(kMaximum, {a, algebra.Scale(a, -1)});
    case Type::kMinimum:
      return algebra.Make(kMinimum, {a, b});
    case Type::kMaximum:
      return algebra.Make(kMaximum, {a, b});
    case Type::kLess:
      return algebra.Make(kLess, {a, b});
    case Type::kGreater:
      return algebra.Make(kLess, {b, a});
    case Type::kLessEqual:
      return algebra.Not(algebra.Make(kLess, {b, a}));
    case Type::kGreaterEqual:
      return algebra.Not(algebra.Make(kLess, {a, b}));
    case Type::kEqual:
      return algebra.Make(kEqual, {a, b});
    case Type::kNotEqual:
      return algebra.Not(algebra.Make(kEqual, {a, b}));
    case Type::kLogicalNot:
      return algebra.Not(a);
    case Type::kLogicalAnd:
      return algebra.Make(kAnd, {a, b});
    case Type::kLogicalOr:
      return algebra.Not(algebra.Make(kAnd, {algebra.Not(a), algebra.Not(b)}));
    case Type::kSelect:
      return algebra.Make(kSelect, {a, b, c});
    default:
      return nullptr;
  }
}

Cells EvaluateElementwise(Algebra& algebra, const Summary& summary, const Operation& operation) {
  Cells result(summary.cells[operation.outputs[0]].size());
  const Type type = built_in::InNnapi(operation.type);
  const bool is_wide = IsWide(summary.facts.operands[operation.outputs[0]].tensor);
  for (size_t i = 0; i < result.size(); ++i) {
    const auto input = [&](size_t position) -> Expr {
      if (position >= operation.inputs.size()) return nullptr;
      const Cells& cells = summary.cells[operation.inputs[position]];
      return cells.size() == result.size() ? cells[i] : cells.size() == 1 ? cells[0] : nullptr;
    };
    if (is_wide && !CannotWrap(type, input(0), input(1))) continue;
    result[i] = EvaluateElement(algebra, type, input(0), input(1), input(2));
  }
  return result;
}

// The parts lie end to end if all axes before the one that they are joined on have size 1.
Cells Join(const Summary& summary, std::span<const int32_t> parts, int32_t axis_operand,
           int32_t whole) {
  const Dimensions& shape = summary.facts.operands[whole].tensor.dimensions;
  const int32_t axis = ScalarOf(summary.facts, axis_operand).value_or(kNone);
  Cells result;
  if (axis < 0 || axis >= std::ssize(shape) || ElementCount(std::span(shape).first(axis)) != 1)
    return result;
  for (const int32_t part : parts)
    result.insert(result.end(), summary.cells[part].begin(), summary.cells[part].end());
  return result;
}

// Elements of a list, as SLICE and GATHER take them.
Cells Pick(const Summary& summary, const Operation& operation) {
  const Cells& list = summary.cells[operation.inputs[0]];
  const bool is_slice = built_in::InNnapi(operation.type) == Type::kSlice;
  const Cells& places = summary.cells[operation.inputs[is_slice ? 1 : 2]];
  if (summary.facts.operands[operation.inputs[0]].tensor.rank() != 1 || places.empty()) return {};
  Cells result(summary.cells[operation.outputs[0]].size());
  for (size_t i = 0; i < result.size(); ++i) {
    const int64_t place =
        ConstantOf(places[is_slice ? 0 : i]).value_or(INT32_MIN) + (is_slice ? i : 0);
    if (place >= 0 && place < std::ssize(list)) result[i] = list[place];
  }
  return result;
}

bool IsCopy(const SubgraphFacts& facts, const Operation& operation) {
  const Type type = built_in::InNnapi(operation.type);
  if (type != Type::kCast && type != Type::kReshape) return false;
  const OperandFacts& input = facts.operands[operation.inputs[0]];
  const OperandFacts& output = facts.operands[operation.outputs[0]];
  return SameEncoding(input.tensor, output.tensor) &&
         (type == Type::kCast || (input.resolved && output.resolved &&
                                  input.tensor.dimensions == output.tensor.dimensions));
}

}  // namespace

Summary::Summary(Algebra& algebra, const SubgraphFacts& subgraph_facts)
    : facts(subgraph_facts),
      cells(facts.operands.size()),
      origins(facts.operands.size(), kNone),
      effects(facts.operations.size()) {
  for (size_t operand = 0; operand < cells.size(); ++operand) {
    Checkpoint(20);
    const KnownOperand& tensor = facts.operands[operand].tensor;
    cells[operand].resize(CountCells(facts.operands[operand]));
    for (size_t i = 0; tensor.constant != nullptr && i < cells[operand].size(); ++i) {
      const int64_t value = LoadInteger(ElementTypeOf(tensor.type), tensor.constant.get(), i);
      if (kAnyInteger.Contains(value)) cells[operand][i] = algebra.Constant(value);
    }
  }
  if (facts.index == kMainSubgraph) return;  // It has no caller, and only its constants matter.
  for (int32_t position = 0; position < std::ssize(subgraph().inputs); ++position) {
    const int32_t operand = subgraph().inputs[position];
    origins[operand] = position;
    if (IsWide(facts.operands[operand].tensor) ||
        symbol_count + std::ssize(cells[operand]) > kPassesSymbol) {
      cells[operand].clear();
    }
    const bool is_boolean = facts.operands[operand].tensor.type == OperandType::kTensorBool8;
    for (Expr& cell : cells[operand])
      cell = algebra.Symbol(symbol_count++, is_boolean ? kAnyBoolean : kAnyInteger);
  }
}

void Summary::SetCells(int32_t operand, Cells values) {
  if (values.size() == cells[operand].size()) cells[operand] = std::move(values);
}

std::vector<Expr> Summary::Bind(std::span<const int32_t> arguments, const Summary& caller) const {
  std::vector<Expr> values;
  for (size_t position = 0; position < arguments.size(); ++position) {
    const Cells& given = caller.cells[arguments[position]];
    const size_t count = input(position).size();
    for (size_t i = 0; i < count; ++i) values.push_back(given.size() == count ? given[i] : nullptr);
  }
  return values;
}

void Summary::Evaluate(Algebra& algebra, int32_t index) {
  const Operation& operation = subgraph().operations[index];
  const std::span<const int32_t> inputs = operation.inputs;
  effects[index].may_differ =
      IsVendorOperation(operation.type) || IsRandom(FindOperation(operation.type)->op);
  if (effects[index].may_differ || facts.operations[index].state == OperationState::kFolded) return;
  const int32_t result = operation.outputs[0];
  if (IsCopy(facts, operation)) origins[result] = origins[inputs[0]];
  if (facts.operations[index].state != OperationState::kResolved || cells[result].empty()) return;
  if (operation.type == built_in::kShape) {
    const Dimensions& shape = facts.operands[inputs[0]].tensor.dimensions;
    for (size_t i = 0; i < shape.size(); ++i) cells[result][i] = algebra.Constant(shape[i]);
    return;
  }
  switch (built_in::InNnapi(operation.type)) {
    case Type::kCast:
      // A number becomes a boolean by a test, which is not followed.
      if (facts.operands[result].tensor.type == OperandType::kTensorBool8 &&
          !IsCopy(facts, operation))
        return;
      [[fallthrough]];
    case Type::kSqueeze:
    case Type::kReshape:
    case Type::kExpandDims:
    case Type::kReduceAll:  // These two fit only if there is nothing to reduce.
    case Type::kReduceAny:
      return SetCells(result, cells[inputs[0]]);
    case Type::kPack:
      return SetCells(result, Join(*this, inputs.subspan(1), inputs.front(), result));
    case Type::kConcatenation:
      return SetCells(result, Join(*this, inputs.first(inputs.size() - 1), inputs.back(), result));
    case Type::kSlice:
    case Type::kGather:
      return SetCells(result, Pick(*this, operation));
    case Type::kAdd:
    case Type::kSub:
    case Type::kMul:
    case Type::kDiv:
      if (ScalarOf(facts, inputs[2]) != 0) return;  // A general one may have an activation.
      [[fallthrough]];
    default:
      return SetCells(result, EvaluateElementwise(algebra, *this, operation));
  }
}

std::optional<int32_t> ScalarOf(const SubgraphFacts& facts, int32_t operand) {
  const KnownOperand& tensor = facts.operands[operand].tensor;
  if (tensor.constant == nullptr || tensor.type != OperandType::kInt32) return std::nullopt;
  return LoadAs<int32_t>(tensor.constant.get(), 0);
}

}  // namespace nnhal::driver::loops
