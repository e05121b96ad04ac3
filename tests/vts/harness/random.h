// Seeded random numbers and operands. A seed gives the same ones with any compiler.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <string_view>

#include "tests/vts/harness/value.h"

namespace nnhal::vts {

// The order in which a function's arguments are evaluated is unspecified, that of a braced list is
// not: draw at most once in each call's arguments, to keep a seed's meaning.
class Random {
 public:
  // Each `stream` is independent of the others.
  explicit Random(uint64_t seed, std::string_view stream = "");

  int64_t Int(int64_t lowest, int64_t highest);  // Both ends included.
  double Real(double lowest, double highest);
  bool Chance(double probability = 0.5);

  template <typename T>
  T Pick(std::initializer_list<T> choices) {
    return choices.begin()[Int(0, std::ssize(choices) - 1)];
  }

  OperandType FloatType();          // Float32 or float16.
  OperandType FloatOrQuant8Type();  // Those, or one of the two asymmetric 8-bit types.

  // Dimensions from 1 to `largest`.
  Dimensions Shape(int64_t rank, int64_t largest = 5);

  // `shape` with some leading axes dropped and some others set to 1.
  Dimensions BroadcastableTo(const Dimensions& shape);

  // A tensor of real numbers in [lowest, highest]. An integer one holds whole numbers, a boolean
  // one ignores the range, and a quantized one gets a scale and zero point that cover it. As an
  // output of a random case, only its type and quantization count.
  Value Tensor(OperandType type, const Dimensions& shape, double lowest = -1, double highest = 1);

  // The same with the type and quantization of `like`.
  Value Like(const OperandInfo& like, const Dimensions& shape, double lowest = -1,
             double highest = 1);

  // Weights in [-1, 1], each index along `axis` with a scale of its own.
  Value PerChannelTensor(const Dimensions& shape, int axis);

  // A bias of the type and scale that `input` and `weights` call for.
  Value BiasFor(const OperandInfo& input, const OperandInfo& weights, int64_t count);

 private:
  uint64_t Next();

  uint64_t state_;
};

}  // namespace nnhal::vts
