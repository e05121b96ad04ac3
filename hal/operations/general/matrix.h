// MATMUL, which FULLY_CONNECTED and BATCH_MATMUL become. Its inputs are a, b and perhaps a bias
// with an element for each column. A quantized bias is in units of a's scale times b's. Integer
// sums wrap.
#pragma once

#include <cstdint>

#include "hal/model/shape.h"

namespace nnhal {

// Multiplies matrices, [rows, depth] by [depth, columns]. The parameters say how the tensors are
// read and written, in row-major order, whatever their shapes.
struct MatMulParameters {
  // The leading axes of the output, and those of the inputs, which have as many and broadcast.
  Dimensions batches;
  Dimensions a_batches;
  Dimensions b_batches;

  int64_t rows = 0;
  int64_t depth = 0;
  int64_t columns = 0;
  bool transpose_a = false;  // The first input is stored as [depth, rows].
  bool transpose_b = false;  // The second is stored as [columns, depth].

  int64_t batch_count() const { return ElementCount(batches); }
  bool broadcasts() const { return a_batches != b_batches; }

  // Which of an input's matrices goes into one of the output's.
  int64_t MatrixOfA(int64_t batch) const { return BroadcastIndex(batches, a_batches, batch); }
  int64_t MatrixOfB(int64_t batch) const { return BroadcastIndex(batches, b_batches, batch); }
};

}  // namespace nnhal
