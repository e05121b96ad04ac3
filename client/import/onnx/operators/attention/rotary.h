// Rotary position embeddings.
#pragma once

#include "client/import/onnx/operators/operators.h"

namespace nnhal::onnx {

// The angles by which the pairs of elements of each token turn.
struct Rotation {
  OperandId cosines;  // [batches or 1, tokens, pairs]
  OperandId sines;
  bool is_interleaved = false;  // A pair is two neighbors, and not one element of each half.
};

// The rows of two tables at `positions`, which are [batches or 1, tokens].
Rotation LookUpRotation(Emitter& to, OperandId cosines, OperandId sines, OperandId positions,
                        bool is_interleaved);

// Turns the first `width` elements of each head of [batches, heads, tokens, depth].
OperandId Rotate(Emitter& to, OperandId x, const Size& width, const Rotation& rotation);

}  // namespace nnhal::onnx
