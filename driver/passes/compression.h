// How the analysis and the passes find the weights that a model stores compressed.
#pragma once

#include <cstdint>
#include <optional>

#include "driver/passes/rewriter.h"
#include "hal/graph/graph.h"
#include "hal/operations/general/matrix.h"

namespace nnhal::driver {

// Of the nodes from a compressed constant to its reader: the one that decompresses it, and any
// reshapes and transposes.
inline constexpr int kLongestWeightChain = 8;

// Whether `node` only makes floats of a compressed constant.
bool Decompresses(const Node& node, const Tensor& input, const Tensor& output);

// The compressed constant behind a tensor of floats.
struct Origin {
  // Makes a product with the floats one with the constant, if it can be.
  bool Adapt(MatMulParameters& product) const;

  const Tensor* constant;

  // If above 0, the constant is a matrix with rows of this length, and the floats are its
  // transpose.
  int64_t transposed_length = 0;
};
std::optional<Origin> FindOrigin(const Rewriter& rewriter, TensorId id);

}  // namespace nnhal::driver
