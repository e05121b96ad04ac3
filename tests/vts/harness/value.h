// The operands of a case, in as few characters as will do.
#pragma once

#include <cstdint>
#include <limits>
#include <vector>

#include "tests/vts/harness/test_case.h"

namespace nnhal::vts {

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();
inline constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

// Stored values in row-major order. A single one fills the whole tensor. None is right for an empty
// tensor, for an output whose values are not stated, and for an input that the request omits.
using Numbers = std::vector<double>;

// A tensor starts as an input of the model, and a scalar as a constant.
struct Value : TestOperand {
  Value(const OperandInfo& info, const Numbers& numbers = {});
  Value(int scalar);      // INT32.
  Value(int64_t scalar);  // INT32 too, so that a dimension can be passed.
  Value(double scalar);   // FLOAT32.
  Value(bool scalar);     // BOOL.

  Value Constant() const;
  Value InPool() const;   // A constant in a pool.
  Value AsInput() const;  // Given at run time.
  Value Ignored() const;  // An output that is not compared.
  Value Exact() const;    // No dimensions are rank 0, and a size of 0 is a real one.
};
using Values = std::vector<Value>;

Value F32(const Dimensions& shape, const Numbers& numbers = {});
Value F16(const Dimensions& shape, const Numbers& numbers = {});
Value I32(const Dimensions& shape, const Numbers& numbers = {});
Value B8(const Dimensions& shape, const Numbers& numbers = {});

// These take integers, since a double does not hold all of them.
Value I64(const Dimensions& shape, const std::vector<int64_t>& integers = {});
Value U64(const Dimensions& shape, const std::vector<uint64_t>& integers = {});

// A tensor of any type that is not quantized.
Value Plain(OperandType type, const Dimensions& shape, const Numbers& numbers = {});

// TENSOR_QUANT8_ASYMM, _ASYMM_SIGNED and _SYMM, then TENSOR_QUANT16_ASYMM and _SYMM.
Value QU8(const Dimensions& shape, float scale, int zero_point, const Numbers& numbers = {});
Value QS8(const Dimensions& shape, float scale, int zero_point, const Numbers& numbers = {});
Value QSymm8(const Dimensions& shape, float scale, const Numbers& numbers = {});
Value QU16(const Dimensions& shape, float scale, int zero_point, const Numbers& numbers = {});
Value QSymm16(const Dimensions& shape, float scale, const Numbers& numbers = {});
Value PerChannel(const Dimensions& shape, const std::vector<float>& scales, int axis,
                 const Numbers& numbers = {});

// A TENSOR_INT32 with a scale.
Value Bias(const Dimensions& shape, float scale, const Numbers& numbers = {});

// A constant TENSOR_INT32 of rank 1: axes, a shape, a permutation.
Value Ints(const Dimensions& numbers);

// A constant FLOAT16.
Value Half(double scalar);

// An argument with no value.
Value Omitted(OperandType type = OperandType::kTensorFloat32);

// `count` numbers: first, first + step, and so on.
Numbers Iota(int64_t count, double first = 1, double step = 1);

}  // namespace nnhal::vts
