// What the passes that keep 8-bit values in 8 bits share with each other and with the analysis.
#pragma once

#include "driver/passes/rewriter.h"

namespace nnhal::driver {

// With one scale and zero point for all.
inline bool IsBytes(const TensorType& tensor) {
  return tensor.IsQuantizedAs(ElementType::kUint8) || tensor.IsQuantizedAs(ElementType::kInt8);
}

// Whether the operation only moves or repeats the elements of its one input, or pads it, and so
// works as well on the quantized ones.
constexpr bool OnlyMoves(Op op) {
  return op == Op::kReshape || op == Op::kTranspose || op == Op::kSlice || op == Op::kTile ||
         op == Op::kPad;
}

// Whether its inputs are data, weights and perhaps a bias.
constexpr bool HasWeights(Op op) {
  return op == Op::kMatMul || op == Op::kConvolution || op == Op::kTransposedConvolution;
}

// For a Build. Gives `layer`, whose data is quantized already, its weights as the model stores
// them, and a bias of integers. Returns false if no quantized layer can have them.
bool QuantizeWeights(Rewriter& rewriter, Node& layer, const TensorType& output);

}  // namespace nnhal::driver
