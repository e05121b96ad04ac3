// The rewrites of a graph. A backend says which results it wants in its Optimizations.
#pragma once

#include "driver/passes/rewriter.h"
#include "hal/backend.h"

namespace nnhal::driver {

// Runs the passes that the target's backend has asked for, in their order, and decomposes the
// compound operations that it lacks.
void Optimize(Graph& graph, const PassTarget& target);

// Drops the nodes that no output depends on.
void RemoveDeadNodes(Graph& graph);

// Whether Decompose knows the operation.
constexpr bool HasDecomposition(Op op) {
  return op == Op::kSilu || op == Op::kGelu || (op >= Op::kLayerNorm && op <= Op::kRotary);
}

// Each pass is in the file that its group names.
using Pass = void(Rewriter& rewriter);

Pass FuseBiases;               // biases.cc
Pass Decompose;                // decomposition.cc
Pass ComputeFloat16InFloat32;  // float16.cc
Pass MoveChannelsLast;         // layout.cc
Pass FoldIntoConvolutions;     // affine.cc
Pass JoinProducts;             // products.cc
Pass FuseQuantization;         // quantization.cc
Pass FuseTables;               // tables.cc

// compression.cc
Pass FuseCompressedWeights;  // It ends with the next.
Pass FoldCompressedWeights;
Pass FuseFloat16Weights;  // Of float16 products, before they are computed in float32.

// simplification.cc
Pass Simplify;
Pass FuseSoftmaxScale;

// activations.cc
Pass FuseActivations;
Pass FuseSilu;
Pass FuseGelu;
Pass FuseMultiplyAdd;

// normalization.cc
Pass FuseLayerNorm;
Pass FuseRmsNorm;

// attention.cc
Pass FuseAttention;
Pass FuseRotary;

// padding.cc
Pass FoldPadIntoConvolutions;
Pass FoldPadIntoPools;

}  // namespace nnhal::driver
