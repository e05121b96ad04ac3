// Help for the cases of the built-in extension, which has types and shapes that NNAPI lacks.
#pragma once

#include <cstdint>
#include <vector>

#include "hal/operations/built_in_types.h"
#include "tests/vts/cases/numeric.h"

namespace nnhal::vts {

using built_in::General;

inline constexpr int64_t kHuge = (int64_t{1} << 53) + 1;  // The first integer that no double holds.
inline constexpr int64_t kBeyondInt32 = int64_t{1} << 32;  // Its low 32 bits are 0.
inline constexpr uint64_t kBeyondInt64 = (uint64_t{1} << 63) + 1;

inline constexpr OperandType kFloatTypes[] = {kTensorFloat32, kTensorFloat16, kTensorBfloat16,
                                              kTensorFloat64};

// A shape with more axes than NNAPI's operations take, and four elements.
inline Dimensions Deep() { return {2, 1, 1, 1, 2}; }

// Float32 tensors, of rank 0 and with no elements.
inline Value Scalar(double value) { return F32({}, {value}).Exact(); }
inline Value Empty(const Dimensions& shape) { return F32(shape).Exact(); }

// A constant TENSOR_INT64 of rank 1, which may be empty.
inline Value Longs(const std::vector<int64_t>& integers) {
  return I64({std::ssize(integers)}, integers).Exact().Constant();
}

// An answer in each floating-point type. It is written in float64, with inputs that all four hold.
inline void AnswerInEachFloatType(CaseList& cases, OperationType operation, std::string_view name,
                                  const Values& inputs, const Values& outputs) {
  for (const OperandType type : kFloatTypes) {
    const auto retyped = [type](Values values) {
      for (Value& value : values) {
        if (value.type != kTensorFloat64) continue;
        const Numbers numbers = value.values();
        value.type = type;
        value.SetValues(numbers);
      }
      return values;
    };
    cases.Answer(operation, Text(name, "_", type), retyped(inputs), retyped(outputs));
  }
}

inline Value F64(const Dimensions& shape, const Numbers& numbers = {}) {
  return Plain(kTensorFloat64, shape, numbers);
}

}  // namespace nnhal::vts
