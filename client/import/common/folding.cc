#include "client/import/common/folding.h"

#include <algorithm>
#include <cmath>
#include <type_traits>
#include <utility>

#include "hal/model/elements.h"
#include "hal/operations/built_in_types.h"
#include "hal/operations/general/indexing.h"
#include "hal/operations/general/rearrangement.h"
#include "hal/operations/general/reshaping.h"

namespace nnhal::importer {
namespace {

using enum OperationType;

Dimensions PositionOf(int64_t index, const Dimensions& shape) {
  Dimensions position(shape.size());
  for (size_t axis = shape.size(); axis-- > 0; index /= shape[axis]) {
    position[axis] = index % shape[axis];
  }
  return position;
}

std::optional<int64_t> Divided(OperationType type, int64_t a, int64_t b) {
  if (b == 0 || (a == INT64_MIN && b == -1)) return std::nullopt;
  if (type == built_in::kTruncateDiv) return a / b;
  const bool was_rounded_up = a % b != 0 && (a < 0) != (b < 0);
  if (type == kDiv) return a / b - (was_rounded_up ? 1 : 0);
  return a % b + (was_rounded_up ? b : 0);
}

std::optional<int64_t> Arithmetic(OperationType type, int64_t a, int64_t b) {
  if (type == kDiv || type == built_in::kTruncateDiv || type == built_in::kFloorMod) {
    return Divided(type, a, b);
  }
  int64_t result = 1;
  bool fits = false;
  if (type == kAdd) fits = !__builtin_add_overflow(a, b, &result);
  if (type == kSub) fits = !__builtin_sub_overflow(a, b, &result);
  if (type == kMul) fits = !__builtin_mul_overflow(a, b, &result);
  if (type == kPow) {
    fits = b >= 0 && b < 64;
    for (; fits && b > 0; --b) fits = !__builtin_mul_overflow(result, a, &result);
  }
  return fits ? std::optional(result) : std::nullopt;
}

std::optional<double> Arithmetic(OperationType type, double a, double b) {
  if (type == kAdd) return a + b;
  if (type == kSub) return a - b;
  if (type == kMul) return a * b;
  if (type == kDiv) return a / b;
  if (type == kPow) return std::pow(a, b);
  return std::nullopt;
}

template <typename T>
std::optional<T> Combined(OperationType type, T a, T b) {
  switch (type) {
    case kMaximum:
    case kMinimum:
      if (std::isnan(b)) return b;
      return type == kMaximum ? std::max(a, b) : std::min(a, b);  // Both give a NaN that is first.
    case kEqual:
    case kNotEqual:
      return (a == b) == (type == kEqual) ? 1 : 0;
    case kLess:
    case kGreater:
      return (type == kLess ? a < b : a > b) ? 1 : 0;
    case kLessEqual:
    case kGreaterEqual:
      return (type == kLessEqual ? a <= b : a >= b) ? 1 : 0;
    case kLogicalAnd:
      return a != 0 && b != 0 ? 1 : 0;
    case kLogicalOr:
      return a != 0 || b != 0 ? 1 : 0;
    default:
      return Arithmetic(type, a, b);
  }
}

// T is int64_t if there are no floats, and otherwise double.
template <typename T>
class Evaluator {
 public:
  Evaluator(OperationType type, std::span<const FoldingInput> inputs, const Resolution& resolution)
      : type_(type), inputs_(inputs), resolution_(resolution) {}

  std::optional<T> Element(int64_t index) const {
    const Dimensions at = PositionOf(index, resolution_.output_shapes[0]);
    const FoldingInput& x = inputs_[0];
    if (type_ == built_in::kRange) {
      const std::optional<T> distance =
          Arithmetic(kMul, Load(inputs_[2], 0), static_cast<T>(index));
      return distance ? Arithmetic(kAdd, Load(x, 0), *distance) : std::nullopt;
    }
    if (type_ == built_in::kCeil) return static_cast<T>(std::ceil(Load(x, index)));
    if (type_ == built_in::kRound) return static_cast<T>(std::nearbyint(Load(x, index)));
    switch (type_) {
      case kCast:
      case kReshape:
      case kSqueeze:
      case kExpandDims:
        return Load(x, index);
      case kAbs:
        return Arithmetic(kMul, Load(x, index), std::signbit(Load(x, index)) ? T{-1} : T{1});
      case kSqrt:
        return static_cast<T>(std::sqrt(Load(x, index)));
      case kFloor:
        return static_cast<T>(std::floor(Load(x, index)));
      case kNeg:
        return Arithmetic(kMul, Load(x, index), T{-1});
      case kLogicalNot:
        return Load(x, index) == 0 ? 1 : 0;
      case kRelu:
        return Combined(kMaximum, Load(x, index), T{0});
      case kTile:
        return At(x, at);
      case kSelect:
        return At(inputs_[At(x, at) != 0 ? 1 : 2], at);
      case kSlice:
      case kStridedSlice:
      case kReverse:
        return Sliced(index);
      case kTranspose:
        return Transposed(at);
      case kGather:
        return Gathered(at);
      case kConcatenation:
      case kPack:
        return Joined(at);
      case kReduceSum:
        return ReducedWhole(kAdd, 0);
      case kReduceProd:
        return ReducedWhole(kMul, 1);
      case kReduceAll:
        return ReducedWhole(kLogicalAnd, 1);
      case kReduceAny:
        return ReducedWhole(kLogicalOr, 0);
      case kReduceMax:
        return x.bytes.empty() ? std::nullopt : ReducedWhole(kMaximum, Load(x, 0));
      case kReduceMin:
        return x.bytes.empty() ? std::nullopt : ReducedWhole(kMinimum, Load(x, 0));
      default:
        // Only a function of two tensors is sure to have inputs that broadcast to the result.
        if (!Combined<T>(type_, 0, 1)) return std::nullopt;
        return Combined(type_, At(x, at), At(inputs_[1], at));
    }
  }

 private:
  static T Load(const FoldingInput& input, int64_t index) {
    if constexpr (std::is_integral_v<T>) {
      return LoadInteger(input.type, input.bytes.data(), index);
    } else {
      return LoadElement(input.type, input.bytes.data(), index);
    }
  }

  // The input is aligned with the last axes, and repeats along those where it is too short.
  static T At(const FoldingInput& input, const Dimensions& position) {
    const size_t skipped = position.size() - input.shape.size();
    int64_t index = 0;
    for (size_t axis = 0; axis < input.shape.size(); ++axis) {
      index = index * input.shape[axis] + position[skipped + axis] % input.shape[axis];
    }
    return Load(input, index);
  }

  template <typename Parameters>
  const Parameters& Get() const {
    return *std::any_cast<Parameters>(&resolution_.parameters);
  }

  T Sliced(int64_t index) const {
    const auto& slice = Get<SliceParameters>();
    Dimensions from = PositionOf(index, slice.size);
    for (size_t i = 0; i < from.size(); ++i) from[i] = slice.begin[i] + from[i] * slice.stride[i];
    return At(inputs_[0], from);
  }

  T Transposed(const Dimensions& at) const {
    Dimensions from(at.size());
    for (size_t i = 0; i < at.size(); ++i) from[Get<TransposeParameters>().permutation[i]] = at[i];
    return At(inputs_[0], from);
  }

  std::optional<T> Gathered(Dimensions at) const {
    const int axis = Get<GatherParameters>().axis;
    int64_t* const first = at.begin() + axis;
    int64_t* const end = first + inputs_[1].shape.size();
    const T index = At(inputs_[1], {first, end});
    if (index < 0 || index >= static_cast<T>(inputs_[0].shape[axis])) return std::nullopt;
    at.insert(at.erase(first, end), static_cast<int64_t>(index));
    return At(inputs_[0], at);
  }

  T Joined(Dimensions at) const {
    const int axis = Get<JoinParameters>().axis;
    int64_t part = 0;
    if (type_ == kPack) {
      part = at[axis];
      at.erase(at.begin() + axis);
    } else {
      while (at[axis] >= inputs_[part].shape[axis]) at[axis] -= inputs_[part++].shape[axis];
    }
    return At(inputs_[part], at);
  }

  std::optional<T> ReducedWhole(OperationType step, T first) const {
    if (ElementCount(resolution_.output_shapes[0]) > 1) return std::nullopt;
    std::optional<T> result = first;
    for (int64_t i = 0; result && i < ElementCount(inputs_[0].shape); ++i) {
      result = Combined(step, *result, Load(inputs_[0], i));
    }
    return result;
  }

  OperationType type_;
  std::span<const FoldingInput> inputs_;
  const Resolution& resolution_;
};

// A double holds every integer below this.
constexpr double kExactLimit = 0x1p53;

// Both say whether the value fits.
bool Store(ElementType type, std::byte* data, int64_t index, int64_t value) {
  StoreInteger(type, data, index, value);
  return type != ElementType::kInt32 || std::in_range<int32_t>(value);
}
bool Store(ElementType type, std::byte* data, int64_t index, double value) {
  if (IsInteger(type)) {
    return std::abs(value) < kExactLimit && Store(type, data, index, static_cast<int64_t>(value));
  }
  StoreElement(type, data, index, value);
  return true;
}

bool FitsDoubles(const FoldingInput& input) {
  for (int64_t i = 0; IsInteger(input.type) && i < ElementCount(input.shape); ++i) {
    if (std::abs(LoadElement(input.type, input.bytes.data(), i)) >= kExactLimit) return false;
  }
  return true;
}

template <typename T>
std::optional<std::vector<std::byte>> Evaluate(const Evaluator<T>& evaluator, ElementType type,
                                               int64_t count) {
  std::vector<std::byte> bytes(ByteSize(type, count));
  for (int64_t i = 0; i < count; ++i) {
    const std::optional<T> value = evaluator.Element(i);
    if (!value || !Store(type, bytes.data(), i, *value)) return std::nullopt;
  }
  return bytes;
}

}  // namespace

std::optional<std::vector<std::byte>> Fold(OperationType type, std::span<const FoldingInput> inputs,
                                           const Resolution& resolution, ElementType result_type) {
  if (resolution.activation != Activation::kNone && type != kRelu) return std::nullopt;
  const int64_t count = ElementCount(resolution.output_shapes[0]);
  if (!IsFloat(result_type) && std::ranges::none_of(inputs, IsFloat, &FoldingInput::type)) {
    return Evaluate(Evaluator<int64_t>(type, inputs, resolution), result_type, count);
  }
  if (!std::ranges::all_of(inputs, FitsDoubles)) return std::nullopt;
  return Evaluate(Evaluator<double>(type, inputs, resolution), result_type, count);
}

std::optional<int64_t> FoldIntegers(OperationType type, int64_t a, int64_t b) {
  return Combined(type, a, b);
}

}  // namespace nnhal::importer
