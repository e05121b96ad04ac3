#include "driver/shapes/open_arithmetic.h"

#include <algorithm>
#include <any>

#include "hal/model/elements.h"
#include "hal/operations/general/indexing.h"
#include "hal/operations/general/reduction.h"
#include "hal/operations/general/reshaping.h"

namespace nnhal::driver {
namespace {

using Elements = std::vector<int64_t>;

// Nothing if a number could be taken for an open size.
std::optional<Elements> ElementsOf(const Argument& input) {
  if (!CanHoldSizes(*input.info) || HasOpenSize(input.info->dimensions)) return std::nullopt;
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

std::optional<int64_t> Combine(Op op, int64_t a, int64_t b, SizeTable& sizes) {
  if (a == -1 || b == -1) return std::nullopt;
  int64_t result = 0;
  if (op == Op::kAdd) {
    result = sizes.Add(a, b);
    if (result == 0 && IsOpen(a)) return std::nullopt;  // A size cannot say that it is less.
  } else if (op == Op::kMul) {
    result = sizes.Multiply(a, b);
  } else if (op == Op::kSub) {
    result = sizes.Excess(a, b);
    if (result == 0 && a != b) return std::nullopt;
  } else if (b > 0) {
    result = sizes.Divide(a, b);
  } else {
    return std::nullopt;
  }
  return result <= kMaxDimension ? std::optional(result) : std::nullopt;
}

// Each input has `count` elements, or one.
std::optional<Elements> CombineEach(Op op, const Elements& a, const Elements& b, size_t count,
                                    SizeTable& sizes) {
  if ((a.size() != count && a.size() != 1) || (b.size() != count && b.size() != 1))
    return std::nullopt;
  Elements results;
  for (size_t i = 0; i < count; ++i) {
    const std::optional<int64_t> result = Combine(op, a[i % a.size()], b[i % b.size()], sizes);
    if (!result) return std::nullopt;
    results.push_back(*result);
  }
  return results;
}

std::optional<Elements> Product(const Elements& factors, SizeTable& sizes) {
  std::optional<int64_t> product = 1;
  for (size_t i = 0; i < factors.size() && product; ++i)
    product = Combine(Op::kMul, *product, factors[i], sizes);
  return product ? std::optional(Elements{*product}) : std::nullopt;
}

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

std::optional<Elements> ApplyToOpenSizes(const Arguments& arguments, const Resolution& resolution,
                                         SizeTable& sizes) {
  const Op op = arguments.spec().op;
  const Dimensions& shape = arguments.inputs()[0].info->dimensions;
  if (op == Op::kShape) return Elements(shape.begin(), shape.end());
  if (op == Op::kRank) return Elements{std::ssize(shape)};
  if (arguments.outputs().size() != 1 || !CanHoldSizes(arguments.Output()) ||
      resolution.activation != Activation::kNone) {
    return std::nullopt;
  }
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

  const Dimensions& result = resolution.output_shapes[0];
  switch (op) {
    case Op::kReshape:
    case Op::kCast:
      return inputs[0];
    case Op::kAdd:
    case Op::kSub:
    case Op::kMul:
    case Op::kDiv:
    case Op::kTruncateDiv:
      return CombineEach(op, inputs[0], inputs[1], ElementCount(result), sizes);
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
      return kind == Reduction::kProduct && ElementCount(result) == 1 ? Product(inputs[0], sizes)
                                                                      : std::nullopt;
    }
    default:
      return std::nullopt;
  }
}

}  // namespace nnhal::driver
