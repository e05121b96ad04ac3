// The builtin operators that can be imported. To add one, write its entry in the file of its kind,
// and read its options in reader.cc.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "client/import/tflite/node_lowering.h"

namespace nnhal::tflite {

struct OperatorRule {
  std::string_view builtin;  // Or the name of a custom operator.
  OperationType counterpart;
  absl::Status (*lower)(NodeLowering&);
  size_t required_inputs = 1;
  size_t optional_inputs = 0;
  size_t outputs = 1;
};
inline constexpr size_t kAnyNumber = INT32_MAX;  // Of outputs, at least one.
inline constexpr size_t kAnyNumberOrNone = kAnyNumber + 1;

// Layers with weights, and those that pool or resample an image.
std::span<const OperatorRule> LayerOperators();
// Those that compute element by element, or along an axis.
std::span<const OperatorRule> MathOperators();
// Those that work on the bits of elements.
std::span<const OperatorRule> BitOperators();
// Fourier transforms, and what follows them.
std::span<const OperatorRule> SignalOperators();
// Those that draw by chance.
std::span<const OperatorRule> RandomOperators();
// Those that reduce axes, or add up along one.
std::span<const OperatorRule> ReductionOperators();
// Those that regroup, join or pad tensors.
std::span<const OperatorRule> ShapeOperators();
// Those that move blocks of an image between its axes.
std::span<const OperatorRule> BlockOperators();
// Those that pick or place elements by position.
std::span<const OperatorRule> IndexOperators();
// Those that put slices into groups.
std::span<const OperatorRule> SegmentOperators();
// StableHLO's two, which pick or place slices.
std::span<const OperatorRule> GatherScatterOperators();
// StableHLO's others.
std::span<const OperatorRule> StablehloOperators();
// The RNNs, the LSTMs and SVDF.
std::span<const OperatorRule> RecurrentOperators();
// Those that choose among boxes.
std::span<const OperatorRule> DetectionOperators();
// Those that call other graphs.
std::span<const OperatorRule> ControlOperators();
// Those that keep variables.
std::span<const OperatorRule> VariableOperators();

// For an operator whose counterpart takes the same inputs and nothing else.
inline absl::Status Direct(NodeLowering& node) { return node.Emit(node.AllInputs()); }

// x[0]. A result that turns out to have no axes gets the shape [1], unless an input has rank 0. So
// where only a run knows the rank, a lowering works under one more axis, and removes it with this.
inline OperandId FirstItem(Emitter& to, OperandId x) {
  return to.Gather(x, 0, to.IntegerConstant(Int32Tensor({}), {0}));
}

// [rows, columns].
inline OperandId DiagonalMask(Emitter& to, const Size& rows, const Size& columns) {
  const OperandId row = to.Reshape(to.Iota(rows), {rows, 1});
  return to.Binary(OperationType::kEqual, row, to.Iota(columns));
}

}  // namespace nnhal::tflite
