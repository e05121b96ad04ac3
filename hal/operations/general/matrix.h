// FULLY_CONNECTED and BATCH_MATMUL.
//
// FULLY_CONNECTED has no parameters. Its node's inputs are the input, the weights [units, depth]
// and the bias [units]. The input is read as [batches, depth], and the output is [batches, units].
// A quantized bias is in units of the input's scale times the weights'.
#pragma once

#include <cstdint>

namespace nnhal {

// Multiplies `batches` pairs of matrices, [rows, depth] by [depth, columns]. Int32 sums wrap.
struct BatchMatmulParameters {
  int64_t batches = 0;
  int64_t rows = 0;
  int64_t depth = 0;
  int64_t columns = 0;
  bool transpose_a = false;  // The first input is stored as [depth, rows].
  bool transpose_b = false;  // The second is stored as [columns, depth].
};

}  // namespace nnhal
