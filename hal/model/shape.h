// Shapes, and arithmetic on them that cannot overflow.
//
// In a *declared* shape (a model's or a request's), 0 is an unknown dimension, and an empty list on
// a tensor is an unknown rank. In a *resolved* shape (a graph's or a result's), 0 is a real zero,
// and every tensor has a rank of at least 1.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "absl/container/inlined_vector.h"
#include "absl/status/statusor.h"
#include "hal/model/operand_type.h"

namespace nnhal {

using Dimensions = absl::InlinedVector<int64_t, 6>;

// The product of `dimensions`, or of any part of a shape that CheckedByteSize has accepted.
int64_t ElementCount(std::span<const int64_t> dimensions);

// The size of a value of this shape. Fails if the rank, a dimension or the size is negative or past
// hal/limits.h. The limit holds with zeros left out, so no partial product overflows either.
absl::StatusOr<int64_t> CheckedByteSize(OperandType type, std::span<const int64_t> dimensions);

// Whether a declared shape leaves nothing unknown.
bool IsFullyKnown(OperandType type, std::span<const int64_t> declared);

// What two declared shapes say together, or nothing if they contradict each other.
std::optional<Dimensions> MergeShapes(std::span<const int64_t> a, std::span<const int64_t> b);

// Whether a resolved shape is one that `declared` allows.
bool Satisfies(std::span<const int64_t> resolved, std::span<const int64_t> declared);

// The shape of an elementwise result, with resolved shapes aligned at their last axis.
absl::StatusOr<Dimensions> BroadcastShapes(std::span<const int64_t> a, std::span<const int64_t> b);

// "[1, 224, 224, 3]".
std::string ShapeText(std::span<const int64_t> dimensions);

constexpr int64_t DivideRoundingUp(int64_t value, int64_t divisor) {
  return (value + divisor - 1) / divisor;
}
constexpr int64_t RoundUp(int64_t value, int64_t multiple) {
  return DivideRoundingUp(value, multiple) * multiple;
}

}  // namespace nnhal
