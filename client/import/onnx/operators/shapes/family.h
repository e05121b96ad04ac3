// The operators that make, move and pick elements, and what their files share.
#pragma once

#include <span>

#include "client/import/onnx/operators/operators.h"

namespace nnhal::onnx {

std::span<const OperatorRule> GeneratingOperators();
std::span<const OperatorRule> ReshapingOperators();
std::span<const OperatorRule> SlicingOperators();
std::span<const OperatorRule> PaddingOperators();
std::span<const OperatorRule> IndexingOperators();
std::span<const OperatorRule> SelectingOperators();

// A negative index counts back from `size`, which broadcasts to the indices. One that is out of
// range stays so.
OperandId FromFront(Emitter& to, OperandId indices, const Sizes& size);

// `list` has an entry for each axis of a tensor. This gives it with `values` at `axes`, which may
// count from the end, and which only a run may know.
absl::StatusOr<Sizes> SetAxes(Emitter& to, Sizes list, const Sizes& axes, const Sizes& values);

// 0, 1 and so on, short of `count`.
Sizes FirstAxes(int64_t count);

}  // namespace nnhal::onnx
