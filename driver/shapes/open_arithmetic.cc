#include "driver/shapes/open_arithmetic.h"

#include <algorithm>
#include <any>

#include "hal/model/elements.h"
#include "hal/operations/general/indexing.h"
#include "hal/operations/general/reduction.h"
#include "hal/operations/general/reshaping.h"

namespace nnhal::driver {
namespace {

using Elements = OpenArithmetic::Elements;

bool IsFollowed(const OperandInfo& operand) {
  return CanHoldSizes(operand) || ElementTypeOf(operand.type) == ElementType::kBool;
}

// Nothing if a number could be taken for an open size.
std::optional<Elements> ElementsOf(const Argument& input) {
  if (!IsFollowed(*input.info) || HasOpenSize(input.info->dimensions)) return std::nullopt;
  const int64_t count = input.info->element_count();
  if (input.open_values != nullptr) return Elements(input.open_values, input.open_values + count);
  if (input.value == nullptr) return std::nullopt;
  Elements elements;
  for (int64_t i = 0; i < count; ++i) {
    elements.push_back(LoadInteger(ElementTypeOf(input.info->type), input.value, i));
    if (elements.back() < -1 || elements.back() > kMaxDimension) return std::nullopt;
  }
  return elements;
}

// Whether it has an element for each of the result's, or one for all.
bool Covers(const std::optional<Elements>& input, int64_t count) {
  return input && (std::ssize(*input) == count || input->size() == 1);
}

int64_t At(const Elements& input, int64_t i) { return input[i % std::ssize(input)]; }

std::optional<Elements> Pick(const Elements& from, Elements positions) {
  for (int64_t& position : positions) {
    if (position < 0 || position >= std::ssize(from)) return std::nullopt;
    position = from[position];
  }
  return positions;
}

}  // namespace

bool CanHoldSizes(const OperandInfo& operand) {
  const ElementType element = ElementTypeOf(operand.type);
  return element == ElementType::kInt32 || element == ElementType::kInt64;
}

std::optional<OpenArithmetic::Result> OpenArithmetic::Apply(const Arguments& arguments,
                                                            const Resolution& resolution) {
  result_ = {};
  std::optional<Elements> elements = Compute(arguments, resolution);
  if (!elements) return std::nullopt;
  result_.elements = *std::move(elements);
  return std::move(result_);
}

std::optional<Elements> OpenArithmetic::Compute(const Arguments& arguments,
                                                const Resolution& resolution) {
  const Op op = arguments.spec().op;
  const Dimensions& shape = arguments.inputs()[0].info->dimensions;
  if (op == Op::kShape) {
    extents_.insert(shape.begin(), shape.end());
    return Elements(shape.begin(), shape.end());
  }
  if (op == Op::kRank) return Elements{std::ssize(shape)};
  const bool compares = op == Op::kEqual || op == Op::kNotEqual;
  if (arguments.outputs().size() != 1 || !(compares || CanHoldSizes(arguments.Output())) ||
      resolution.activation != Activation::kNone) {
    return std::nullopt;
  }
  const Dimensions& result = resolution.output_shapes[0];
  const int64_t count = ElementCount(result);
  if (op == Op::kSelect) return Select(arguments, count);
  std::vector<Elements> inputs;
  for (const Argument& input : arguments.inputs()) {
    if (input.port->is_parameter) {
      if (input.open_values != nullptr) return std::nullopt;
      continue;
    }
    std::optional<Elements> elements = ElementsOf(input);
    if (!elements) return std::nullopt;
    inputs.push_back(*std::move(elements));
  }

  switch (op) {
    case Op::kReshape:
    case Op::kCast:
      return inputs[0];
    case Op::kAdd:
    case Op::kSub:
    case Op::kMul:
    case Op::kDiv:
    case Op::kTruncateDiv:
    case Op::kMaximum:
    case Op::kMinimum:
    case Op::kEqual:
    case Op::kNotEqual: {
      if (!Covers(inputs[0], count) || !Covers(inputs[1], count)) return std::nullopt;
      Elements results(count);
      for (int64_t i = 0; i < count; ++i) {
        const std::optional<int64_t> element = Combine(op, At(inputs[0], i), At(inputs[1], i));
        if (!element) return std::nullopt;
        results[i] = *element;
      }
      return results;
    }
    case Op::kConcat: {
      const int axis = std::any_cast<const JoinParameters&>(resolution.parameters).axis;
      if (ElementCount(std::span(result).first(axis)) != 1) return std::nullopt;
      Elements joined;
      for (const Elements& part : inputs) joined.insert(joined.end(), part.begin(), part.end());
      return joined;
    }
    case Op::kSlice: {
      const auto& slice = std::any_cast<const SliceParameters&>(resolution.parameters);
      if (shape.size() != 1) return std::nullopt;
      Elements positions;
      for (int64_t i = 0; i < slice.size[0]; ++i)
        positions.push_back(slice.begin[0] + i * slice.stride[0]);
      return Pick(inputs[0], std::move(positions));
    }
    case Op::kGather:
      return shape.size() == 1 ? Pick(inputs[0], inputs[1]) : std::nullopt;
    case Op::kReduce: {
      const Reduction kind = std::any_cast<const ReductionParameters&>(resolution.parameters).kind;
      if (kind != Reduction::kProduct || count != 1) return std::nullopt;
      std::optional<int64_t> product = 1;
      for (size_t i = 0; i < inputs[0].size() && product; ++i) {
        product = Combine(Op::kMul, *product, inputs[0][i]);
      }
      return product ? std::optional(Elements{*product}) : std::nullopt;
    }
    default:
      return std::nullopt;
  }
}

// It needs no condition where both choices are equal, or where one is 0 and the other an extent.
std::optional<Elements> OpenArithmetic::Select(const Arguments& arguments, int64_t count) {
  const std::optional<Elements> conditions = ElementsOf(arguments.inputs()[0]);
  const std::optional<Elements> if_true = ElementsOf(arguments.inputs()[1]);
  const std::optional<Elements> if_false = ElementsOf(arguments.inputs()[2]);
  if (!Covers(if_true, count) || !Covers(if_false, count)) return std::nullopt;
  Elements results(count);
  for (int64_t i = 0; i < count; ++i) {
    const int64_t a = At(*if_true, i);
    const int64_t b = At(*if_false, i);
    if (Covers(conditions, count)) {
      results[i] = At(*conditions, i) != 0 ? a : b;
    } else if (a == b || (a == 0 && IsOpen(b) && IsExtent(b))) {
      result_.is_guess |= a != b;
      results[i] = b;
    } else {
      return std::nullopt;
    }
  }
  return results;
}

std::optional<int64_t> OpenArithmetic::AreEqual(int64_t a, int64_t b) {
  const auto [low, high] = std::minmax(a, b);
  if (a == b || low >= -1) return a == b ? 1 : 0;
  const bool are_open = high < -1;
  if (high > 0 || !IsExtent(low) || (are_open && !IsExtent(high))) return std::nullopt;
  result_.is_guess = true;
  if (are_open) result_.taken_for_equal.emplace_back(high, low);
  return are_open ? 1 : 0;
}

std::optional<int64_t> OpenArithmetic::Combine(Op op, int64_t a, int64_t b) {
  if (op == Op::kEqual || op == Op::kNotEqual) {
    const std::optional<int64_t> are_equal = AreEqual(a, b);
    return are_equal && op == Op::kNotEqual ? 1 - *are_equal : are_equal;
  }
  if (op == Op::kMaximum || op == Op::kMinimum) return a == b ? std::optional(a) : std::nullopt;
  if (a == -1 || b == -1) return std::nullopt;
  int64_t result = 0;
  if (op == Op::kAdd) {
    result = sizes_.Add(a, b);
    if (result == 0 && IsOpen(a)) return std::nullopt;  // A size cannot say that it is less.
  } else if (op == Op::kMul) {
    result = sizes_.Multiply(a, b);
  } else if (op == Op::kSub) {
    result = sizes_.Excess(a, b);
    if (result == 0 && a != b) return std::nullopt;
  } else if (IsExtent(b) && b != 0) {
    result_.is_guess |= IsOpen(b);
    result = sizes_.Divide(a, b);
  } else {
    return std::nullopt;
  }
  if (op != Op::kSub && IsOpen(result) && IsExtent(a) && IsExtent(b)) extents_.insert(result);
  return result <= kMaxDimension ? std::optional(result) : std::nullopt;
}

}  // namespace nnhal::driver
