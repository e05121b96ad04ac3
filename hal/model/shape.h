// Shapes, and arithmetic on them that cannot overflow.
//
// A *declared* shape is a model's or a request's, and may leave things unknown. In a *resolved*
// shape, which is a graph's or a result's, 0 is a real zero and no dimensions are rank 0.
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

struct DeclaredShape {
  // As in NNAPI, 0 is an unknown size, and no dimensions on a tensor are an unknown rank.
  Dimensions dimensions;

  // Unless this is set: then they are taken as they stand. It is how a tensor of rank 0 or an empty
  // one is declared, and is set for no other.
  bool is_exact = false;

  // Declares the resolved shape of a tensor.
  static DeclaredShape Exactly(Dimensions resolved);

  bool has_rank() const { return is_exact || !dimensions.empty(); }
  bool operator==(const DeclaredShape&) const = default;
};

// Whether NNAPI would read this resolved shape of a tensor as one that is not fully known.
bool NeedsToBeExact(std::span<const int64_t> resolved);

// What two declared shapes say together, or nothing if they contradict each other.
std::optional<DeclaredShape> MergeShapes(const DeclaredShape& a, const DeclaredShape& b);

// Whether a resolved shape is one that `declared` allows.
bool Satisfies(std::span<const int64_t> resolved, const DeclaredShape& declared);

// The shape of an elementwise result, with resolved shapes aligned at their last axis.
absl::StatusOr<Dimensions> BroadcastShapes(std::span<const int64_t> a, std::span<const int64_t> b);

// The row-major index in `part` of the element that broadcasts to `index` in `whole`.
int64_t BroadcastIndex(std::span<const int64_t> whole, std::span<const int64_t> part,
                       int64_t index);

// "[1, 224, 224, 3]".
std::string ShapeText(std::span<const int64_t> dimensions);

constexpr int64_t DivideRoundingUp(int64_t value, int64_t divisor) {
  return (value + divisor - 1) / divisor;
}
constexpr int64_t RoundUp(int64_t value, int64_t multiple) {
  return DivideRoundingUp(value, multiple) * multiple;
}

}  // namespace nnhal
