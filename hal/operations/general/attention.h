// ATTENTION and ROTARY.
//
// ROTARY has no parameters. Its inputs are x, and cosines and sines that broadcast to x. With x1
// and x2 as the halves of x's last axis, it gives x * cosines + concat(-x2, x1) * sines.
#pragma once

#include <cstdint>

#include "hal/model/shape.h"

namespace nnhal {

// softmax(scale * queries * transpose(keys) + mask) * values, for each batch. The parameters say
// how all tensors but the mask are read and written, in row-major order, whatever their shapes.
struct AttentionParameters {
  // The mask may be kNoTensor. It has the type of the rest, and broadcasts to scores().
  enum Input { kQueries, kKeys, kValues, kMask };

  Dimensions batches;   // With the heads among them.
  int64_t queries = 0;  // Each batch has [queries, depth] of them,
  int64_t keys = 0;     // [keys, depth] keys, and [keys, value_depth] values.
  int64_t depth = 0;
  int64_t value_depth = 0;  // The output is [batches, queries, value_depth].
  double scale = 1;
  bool transposed_keys = false;    // They are stored as [depth, keys].
  bool transposed_values = false;  // They are stored as [value_depth, keys].

  // A query whose scores are all minus infinity gives zeros, as in PyTorch, and not NaN.
  bool zeroes_masked_rows = false;

  // An element of the mask that is not 0 takes its score's place, even if that is NaN.
  bool mask_replaces = false;

  // Any query whose weights are NaN gives zeros. That also takes in a score of NaN or infinity.
  bool zeroes_nan_rows = false;

  Dimensions scores() const {
    Dimensions shape = batches;
    shape.insert(shape.end(), {queries, keys});
    return shape;
  }
};

}  // namespace nnhal
