#include "tests/vts/harness/random.h"

#include <algorithm>
#include <cmath>

#include "hal/model/elements.h"

namespace nnhal::vts {

using enum OperandType;

Random::Random(uint64_t seed, std::string_view stream) : state_(seed) {
  for (const char letter : stream) state_ = Next() ^ static_cast<uint8_t>(letter);
}

// SplitMix64. The distributions of <random> differ between standard libraries.
uint64_t Random::Next() {
  uint64_t bits = state_ += 0x9e3779b97f4a7c15;
  bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
  return bits ^ (bits >> 31);
}

int64_t Random::Int(int64_t lowest, int64_t highest) {
  return lowest + static_cast<int64_t>(Next() % static_cast<uint64_t>(highest - lowest + 1));
}

double Random::Real(double lowest, double highest) {
  return lowest + (highest - lowest) * std::ldexp(static_cast<double>(Next() >> 11), -53);
}

bool Random::Chance(double probability) { return Real(0, 1) < probability; }

OperandType Random::FloatType() { return Pick({kTensorFloat32, kTensorFloat16}); }

OperandType Random::FloatOrQuant8Type() {
  return Pick({kTensorFloat32, kTensorFloat16, kTensorQuant8Asymm, kTensorQuant8AsymmSigned});
}

Dimensions Random::Shape(int64_t rank, int64_t largest) {
  Dimensions shape(rank);
  for (int64_t& dimension : shape) dimension = Int(1, largest);
  return shape;
}

Dimensions Random::BroadcastableTo(const Dimensions& shape) {
  Dimensions smaller(shape.begin() + (Chance() ? Int(0, std::ssize(shape) - 1) : 0), shape.end());
  for (int64_t& dimension : smaller) {
    if (Chance(0.35)) dimension = 1;
  }
  return smaller;
}

Value Random::Tensor(OperandType type, const Dimensions& shape, double lowest, double highest) {
  OperandInfo info = {type};
  if (IsQuantized(type)) {
    const ValueRange stored = RangeOf(ElementTypeOf(type));
    const double below = std::max(-lowest, 0.0) * Real(1, 1.3);
    const double above = std::max(highest, 0.0) * Real(1, 1.3);
    if (type == kTensorQuant8Symm || type == kTensorQuant16Symm) {
      info.scale = static_cast<float>(std::max(below, above) / stored.highest);
    } else {
      info.scale = static_cast<float>((below + above) / (stored.highest - stored.lowest));
      info.zero_point = RoundAndSaturate<int32_t>(stored.lowest + below / info.scale);
    }
  }
  return Like(info, shape, lowest, highest);
}

Value Random::Like(const OperandInfo& like, const Dimensions& shape, double lowest,
                   double highest) {
  Numbers numbers(ElementCount(shape));
  for (double& number : numbers) {
    if (ElementTypeOf(like.type) == ElementType::kBool) {
      number = Chance() ? 1 : 0;
    } else if (like.scale > 0) {
      number = Real(lowest, highest) / like.scale + like.zero_point;
    } else if (IsInteger(ElementTypeOf(like.type))) {
      number = static_cast<double>(Int(std::llround(lowest), std::llround(highest)));
    } else {
      number = Real(lowest, highest);
    }
  }
  return {like.WithShape(shape), numbers};
}

Value Random::PerChannelTensor(const Dimensions& shape, int axis) {
  std::vector<float> scales(shape[axis]);
  for (float& scale : scales) scale = static_cast<float>(Real(0.3, 1) / 127);
  return Like(nnhal::PerChannelTensor(shape, scales, axis), shape, -127, 127);
}

Value Random::BiasFor(const OperandInfo& input, const OperandInfo& weights, int64_t count) {
  if (!IsQuantized(input.type)) return Like(input, {count});
  if (weights.channels() != nullptr) return Tensor(kTensorInt32, {count}, -5000, 5000);
  return Like(Int32Tensor({}, input.scale * weights.scale), {count});
}

}  // namespace nnhal::vts
