// Parts of cases that several families have in common.
#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>
#include <vector>

#include "tests/vts/harness/case_list.h"
#include "tests/vts/harness/graph_builder.h"

namespace nnhal::vts {

// The answers of an elementwise operation on a list of numbers, in float32 and float16.
inline void AddFloatAnswers(CaseList& cases, OperationType type, const Numbers& inputs,
                            const Numbers& outputs) {
  const Dimensions shape = {std::ssize(inputs)};
  cases.Answer(type, "float", {F32(shape, inputs)}, {F32(shape, outputs)}).AlsoFloat16();
}

// The floating-point scalar that goes with tensors of `type`.
inline Value ScalarFor(OperandType type, double value) {
  return type == OperandType::kTensorFloat16 ? Half(value) : Value(value);
}

// An output whose quantization, if it has any, is prescribed. The zero point is the unsigned one.
inline Value FixedEncoding(OperandType type, float scale, int zero_point) {
  if (!IsQuantized(type)) return OperandInfo{type};
  const bool is_signed = type == OperandType::kTensorQuant8AsymmSigned;
  return OperandInfo{type, {}, scale, zero_point - (is_signed ? 128 : 0)};
}

// Two shapes of which either, or both, may have to broadcast.
inline std::pair<Dimensions, Dimensions> RandomBroadcast(Random& random, int64_t max_rank) {
  Dimensions shape = random.Shape(random.Int(1, max_rank), 3);
  shape.back() = random.Int(1, 37);  // Longer than a vector register, with any remainder.
  const auto operand = [&] { return random.Chance() ? shape : random.BroadcastableTo(shape); };
  return {operand(), operand()};
}

// A case whose first input has no elements. A request cannot give such a tensor, so SLICE makes it.
inline TestCase EmptyInputCase(OperationType type, const OperandInfo& empty, const Values& others,
                               const Value& output) {
  Dimensions whole = empty.dimensions;
  std::ranges::replace(whole, 0, 1);
  GraphBuilder builder;
  std::vector<int32_t> inputs = {builder.Temporary(empty)};
  builder.Apply(
      OperationType::kSlice,
      {builder.Add({empty.WithShape(whole), {1}}), builder.Add(Ints(Dimensions(whole.size(), 0))),
       builder.Add(Ints(empty.dimensions))},
      inputs);
  for (const Value& other : others) inputs.push_back(builder.Add(other));
  builder.Apply(type, inputs, {builder.Output(output)});
  return {.name = Text(type, "/empty"), .main = builder.graph()};
}

}  // namespace nnhal::vts
