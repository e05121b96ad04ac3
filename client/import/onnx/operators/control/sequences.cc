// Sequences whose length is known while importing. Such a one is only a list of operands.
#include <algorithm>
#include <utility>

#include "client/import/onnx/operators/control/family.h"

namespace nnhal::onnx {
namespace {

using enum OperationType;

absl::StatusOr<Operands> InputSequence(NodeLowering& node) {
  const Value value = node.InputValue(0);
  if (value.sequence == nullptr) return InvalidArgument("input 0 must be a sequence, got a tensor");
  constexpr int64_t kTensorsPerStep = 8;
  if (!node.Spend(std::ssize(*value.sequence) / kTensorsPerStep)) return node.status();
  return *value.sequence;
}

Result YieldSequence(NodeLowering& node, Operands tensors) {
  for (const OperandId x : tensors) {
    if (const OperandType type = node.Info(x).type; type != node.Info(tensors[0]).type) {
      return InvalidArgument("a sequence of ", node.Info(tensors[0]).type, " cannot hold a ", type);
    }
  }
  node.YieldValue(0, SequenceOf(std::move(tensors)));
  return OperandId();
}

// A negative position counts from the end. The others are at most `last`.
absl::StatusOr<int64_t> Place(const Size& position, int64_t length, int64_t last) {
  NNHAL_ASSIGN_OR_RETURN(const Dimensions known, NodeLowering::Known({position}, "the position"));
  if (known[0] < -length || known[0] > last) {
    return InvalidArgument("there is no position ", known[0], " in a sequence of ", length);
  }
  return known[0] < 0 ? known[0] + length : known[0];
}

Result Empty(NodeLowering& node) {
  node.Type("dtype", Float32Tensor({}));
  return YieldSequence(node, {});
}

Result Construct(NodeLowering& node) { return YieldSequence(node, node.AllInputs()); }

Result Length(NodeLowering& node) {
  NNHAL_ASSIGN_OR_RETURN(const Operands tensors, InputSequence(node));
  return node.IntegerConstant(Int64Tensor({}), {std::ssize(tensors)});
}

// For tensors that may differ in shape, IFs choose between halves. `first` is the place of
// tensors[0].
Result Search(Emitter& to, std::span<const OperandId> tensors, OperandId place, int64_t first) {
  if (tensors.size() == 1) return tensors[0];
  if (!to.Spend(std::ssize(tensors))) return to.status();
  const int64_t half = std::ssize(tensors) / 2;
  importer::Conditional choice(to);
  OperandId found[2];
  for (const int side : {0, 1}) {
    Region& branch = choice.branch(side);
    const auto part = side == 0 ? tensors.first(half) : tensors.subspan(half);
    const Operands inner = branch.Capture(Operands(part.begin(), part.end()));
    NNHAL_ASSIGN_OR_RETURN(found[side],
                           Search(branch, inner, branch.Capture(place), first + side * half));
  }
  choice.AddResult(found[0], found[1], "the tensor");
  NNHAL_ASSIGN_OR_RETURN(const Operands chosen,
                         std::move(choice).Emit(WithScalar(to, kLess, place, first + half)));
  return chosen[0];
}

Result At(NodeLowering& node) {
  NNHAL_ASSIGN_OR_RETURN(const Operands tensors, InputSequence(node));
  const int64_t length = std::ssize(tensors);
  const Size position = node.InputSize(1);
  if (position.known()) {
    NNHAL_ASSIGN_OR_RETURN(const int64_t place, Place(position, length, length - 1));
    return tensors[place];
  }
  if (tensors.empty()) return InvalidArgument("the sequence is empty");
  const Size wrapped =
      node.Choose(kLess, position, 0, node.Combine(kAdd, position, length), position);
  const OperandId place = node.Reshape(node.Vector({wrapped}), {});
  const OperandInfo first = node.Info(tensors[0]);
  const auto is_like_first = [&](OperandId x) { return node.Info(x) == first; };
  if (IsFullyKnown(first) && first.element_count() > 0 &&
      std::ranges::all_of(tensors, is_like_first)) {
    return node.Gather(Stack(node, tensors, 0), 0, place);
  }
  const OperandId is_inside = node.Binary(kLogicalAnd, WithScalar(node, kGreaterEqual, place, 0),
                                          WithScalar(node, kLess, place, length));
  NNHAL_ASSIGN_OR_RETURN(const OperandId found, Search(node, tensors, place, 0));
  return Require(node, found, is_inside, "the position is outside the sequence");
}

Result Insert(NodeLowering& node) {
  NNHAL_ASSIGN_OR_RETURN(Operands tensors, InputSequence(node));
  const int64_t length = std::ssize(tensors);
  NNHAL_ASSIGN_OR_RETURN(const int64_t place,
                         Place(node.HasInput(2) ? node.InputSize(2) : length, length, length));
  tensors.insert(tensors.begin() + place, node.Input(1));
  return YieldSequence(node, std::move(tensors));
}

Result Erase(NodeLowering& node) {
  NNHAL_ASSIGN_OR_RETURN(Operands tensors, InputSequence(node));
  const int64_t length = std::ssize(tensors);
  NNHAL_ASSIGN_OR_RETURN(const int64_t place,
                         Place(node.HasInput(1) ? node.InputSize(1) : -1, length, length - 1));
  tensors.erase(tensors.begin() + place);
  return YieldSequence(node, std::move(tensors));
}

// The lengths of the parts of `whole` elements.
absl::StatusOr<Sizes> PartLengths(NodeLowering& node, const Size& whole) {
  if (node.HasInput(1) && node.Rank(node.Input(1)) > 0) return node.InputSizes(1);
  const Size each = node.HasInput(1) ? node.InputSize(1) : 1;
  NNHAL_ASSIGN_OR_RETURN(const Dimensions known,
                         node.Known({whole, each}, "the length of a sequence"));
  const auto [total, most] = std::pair(known[0], known[1]);
  if (most < 1) return InvalidArgument("the parts' length must be above 0, got ", most);
  if (!node.Spend(total / most)) return node.status();
  Sizes lengths(total / most, most);
  if (total % most != 0) lengths.emplace_back(total % most);
  return lengths;
}

Result Split(NodeLowering& node) {
  NNHAL_ASSIGN_OR_RETURN(Sizes shape, node.InputShape(0, 1));
  NNHAL_ASSIGN_OR_RETURN(const int axis, node.Axis(node.Int("axis", 0), std::ssize(shape)));
  NNHAL_ASSIGN_OR_RETURN(Sizes lengths, PartLengths(node, shape[axis]));
  Sizes begins = {0};
  for (Size& length : lengths) {
    if (length.value.value_or(0) < 0) return InvalidArgument("a part's length is negative");
    // SLICE refuses any other negative length, but takes -1 for all the rest.
    length = node.Choose(kEqual, length, -1, -2, length);
    begins.push_back(node.Combine(kAdd, begins.back(), length));
  }
  shape[axis] = begins.back();
  const OperandId x = RequireShape(node, node.Input(0), shape, "with those parts, input 0");
  // The specification ignores `keepdims` beside input 1. PyTorch's unbind relies on ONNX Runtime,
  // which honours it beside a scalar.
  const bool has_rows =
      !node.HasInput(1) || (node.HasRankZero(node.Input(1)) && node.InputSize(1).Is(1));
  const bool drops_axis = has_rows && !node.Flag("keepdims", true);
  Operands parts;
  for (size_t i = 0; i < lengths.size() && node.status().ok(); ++i) {
    parts.push_back(drops_axis ? node.Gather(x, axis, AsCounter(node, begins[i]))
                               : node.Slice(x, axis, begins[i], lengths[i]));
  }
  return YieldSequence(node, std::move(parts));
}

Result Concatenate(NodeLowering& node) {
  NNHAL_ASSIGN_OR_RETURN(const Operands tensors, InputSequence(node));
  if (tensors.empty()) return InvalidArgument("the sequence is empty");
  const bool has_new_axis = node.Flag("new_axis");
  const int rank = node.Rank(tensors[0]) + (has_new_axis ? 1 : 0);
  NNHAL_ASSIGN_OR_RETURN(const int axis, node.Axis(node.Int("axis"), rank));
  return has_new_axis ? Stack(node, tensors, axis)
                      : node.Concatenate(tensors, axis, node.Encoding(tensors[0]));
}

constexpr OperatorRule kRules[] = {
    {"ConcatFromSequence", Concatenate, 1, 0, "axis new_axis"},
    {"SequenceAt", At, 2},
    {"SequenceConstruct", Construct, 1, kAnyNumber},
    {"SequenceEmpty", Empty, 0, 0, "dtype"},
    {"SequenceErase", Erase, 1, 1},
    {"SequenceInsert", Insert, 2, 1},
    {"SequenceLength", Length},
    {"SplitToSequence", Split, 1, 1, "axis keepdims"},
};

}  // namespace

std::span<const OperatorRule> SequenceRules() { return kRules; }

}  // namespace nnhal::onnx
