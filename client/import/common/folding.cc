#include "client/import/common/folding.h"

#include <algorithm>
#include <cmath>

#include "hal/operations/built_in_types.h"
#include "hal/operations/general/indexing.h"
#include "hal/operations/general/rearrangement.h"
#include "hal/operations/general/reshaping.h"

namespace nnhal::tflite {
namespace {

using enum OperationType;

Dimensions PositionOf(int64_t index, const Dimensions& shape) {
  Dimensions position(shape.size());
  for (size_t axis = shape.size(); axis-- > 0; index /= shape[axis]) {
    position[axis] = index % shape[axis];
  }
  return position;
}

// The input is aligned with the last axes, and repeats along those where it is too short.
double At(const FoldingInput& input, const Dimensions& position) {
  const size_t skipped = position.size() - input.shape.size();
  int64_t index = 0;
  for (size_t axis = 0; axis < input.shape.size(); ++axis) {
    index = index * input.shape[axis] + position[skipped + axis] % input.shape[axis];
  }
  return input.values[index];
}

std::optional<double> Combined(OperationType type, double a, double b, bool is_int32) {
  switch (type) {
    case kAdd:
      return a + b;
    case kSub:
      return a - b;
    case kMul:
      return a * b;
    case kDiv:
      return is_int32 ? std::floor(a / b) : a / b;
    case kMaximum:
      return std::fmax(a, b);
    case kMinimum:
      return std::fmin(a, b);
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
      return a * b;
    default:
      return std::nullopt;
  }
}

class Evaluator {
 public:
  Evaluator(OperationType type, std::span<const FoldingInput> inputs, const Resolution& resolution,
            bool is_int32)
      : type_(type), inputs_(inputs), resolution_(resolution), is_int32_(is_int32) {}

  std::optional<double> Element(int64_t index) const {
    const Dimensions at = PositionOf(index, resolution_.output_shapes[0]);
    const FoldingInput& x = inputs_[0];
    if (type_ == built_in::kRange) {
      return Get<RangeParameters>().start +
             Get<RangeParameters>().step * static_cast<double>(index);
    }
    switch (type_) {
      case kCast:
        return is_int32_ ? std::trunc(x.values[index]) : x.values[index];
      case kFloor:
        return std::floor(x.values[index]);
      case kNeg:
        return -x.values[index];
      case kTile:
        return At(x, at);
      case kSelect:
        return inputs_[x.values[index] != 0 ? 1 : 2].values[index];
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
        return ReducedWhole(kAdd);
      case kReduceProd:
        return ReducedWhole(kMul);
      case kReduceMax:
        return ReducedWhole(kMaximum);
      default:
        // Only a function of two tensors is sure to have inputs that broadcast to the result.
        if (!Combined(type_, 0, 1, false)) return std::nullopt;
        return Combined(type_, At(x, at), At(inputs_[1], at), is_int32_);
    }
  }

 private:
  template <typename Parameters>
  const Parameters& Get() const {
    return *std::any_cast<Parameters>(&resolution_.parameters);
  }

  double Sliced(int64_t index) const {
    const auto& slice = Get<SliceParameters>();
    Dimensions from = PositionOf(index, slice.size);
    for (size_t i = 0; i < from.size(); ++i) from[i] = slice.begin[i] + from[i] * slice.stride[i];
    return At(inputs_[0], from);
  }

  double Transposed(const Dimensions& at) const {
    Dimensions from(at.size());
    for (size_t i = 0; i < at.size(); ++i) from[Get<TransposeParameters>().permutation[i]] = at[i];
    return At(inputs_[0], from);
  }

  std::optional<double> Gathered(Dimensions at) const {
    const int axis = Get<GatherParameters>().axis;
    int64_t* const first = at.begin() + axis;
    int64_t* const end = first + inputs_[1].shape.size();
    *first = static_cast<int64_t>(At(inputs_[1], {first, end}));
    if (*first < 0 || *first >= inputs_[0].shape[axis]) return std::nullopt;
    at.erase(first + 1, end);
    return At(inputs_[0], at);
  }

  double Joined(Dimensions at) const {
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

  std::optional<double> ReducedWhole(OperationType step) const {
    if (ElementCount(resolution_.output_shapes[0]) > 1) return std::nullopt;
    double result = inputs_[0].values[0];
    for (const double value : std::span(inputs_[0].values).subspan(1)) {
      result = Combined(step, result, value, is_int32_).value_or(0);
    }
    return result;
  }

  OperationType type_;
  std::span<const FoldingInput> inputs_;
  const Resolution& resolution_;
  bool is_int32_;
};

}  // namespace

std::optional<std::vector<double>> Fold(OperationType type, std::span<const FoldingInput> inputs,
                                        const Resolution& resolution, OperandType result_type) {
  if (resolution.activation != Activation::kNone) return std::nullopt;
  const bool is_int32 = result_type == OperandType::kTensorInt32;
  const Evaluator evaluator(type, inputs, resolution, is_int32);
  std::vector<double> values(ElementCount(resolution.output_shapes[0]));
  for (int64_t i = 0; i < std::ssize(values); ++i) {
    const std::optional<double> value = evaluator.Element(i);
    // What overflows or divides by zero is left to the device.
    if (!value || (is_int32 && (std::isnan(*value) || *value < INT32_MIN || *value > INT32_MAX))) {
      return std::nullopt;
    }
    values[i] = *value;
  }
  return values;
}

}  // namespace nnhal::tflite
