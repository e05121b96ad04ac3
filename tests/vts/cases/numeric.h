// Help for the cases of operations that compute with their elements.
#pragma once

#include <cstdint>
#include <utility>

#include "tests/vts/cases/any_type.h"

namespace nnhal::vts {

// The answers of an elementwise operation on a list of numbers, in float32 and float16.
inline void AddFloatAnswers(CaseList& cases, OperationType type, const Numbers& inputs,
                            const Numbers& outputs) {
  const Dimensions shape = {std::ssize(inputs)};
  cases.Answer(type, "float", {F32(shape, inputs)}, {F32(shape, outputs)}).AlsoFloat16();
}

// The floating-point scalar that goes with tensors of `type`.
inline Value ScalarFor(OperandType type, double value) {
  return type == kTensorFloat16 ? Half(value) : Value(value);
}

// An output whose quantization, if it has any, is prescribed. The zero point is the unsigned one.
inline Value FixedEncoding(OperandType type, float scale, int zero_point) {
  if (!IsQuantized(type)) return OperandInfo{type};
  const bool is_signed = type == kTensorQuant8AsymmSigned;
  return OperandInfo{type, {}, scale, zero_point - (is_signed ? 128 : 0)};
}

// Two shapes of which either, or both, may have to broadcast.
inline std::pair<Dimensions, Dimensions> RandomBroadcast(Random& random, int64_t max_rank) {
  Dimensions shape = random.Shape(random.Int(1, max_rank), 3);
  shape.back() = random.Int(1, 37);  // Longer than a vector register, with any remainder.
  const auto operand = [&] { return random.Chance() ? shape : random.BroadcastableTo(shape); };
  return {operand(), operand()};
}

// One of the types that the operation's first type variable may have.
inline OperandType RandomType(Random& random, OperationType operation) {
  return RandomInput(random, operation, {}).type;
}

}  // namespace nnhal::vts
