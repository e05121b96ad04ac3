// COMPRESSED_MATMUL and COMPRESSED_GATHER, which read weights as a model stores them. No model has
// them: the driver makes them for a backend that lists them among its compounds, and gives that
// backend float weights wherever it does not support one.
//
// The weights are a constant matrix with no empty or open axis, in row-major order. Their elements
// are float16, bfloat16, or integers of 8, 4 or 2 bits with or without sign. Packed integers have
// no gaps, so a row may begin within a byte. An integer q stands for (q - zero_point) * scale, with
// one scale and zero point
//
//   for all          Tensor::scale() and Tensor::zero_point(),
//   for each column  in Tensor::channels(), whose `axis` is that of the columns, or
//   for each block   of `block_size` steps of one column's depth. `axis` is that of the depth, the
//                    size may be any, and the last block of a column may be short.
//
// The indices aside, all other tensors are float32, and so is the arithmetic. A kernel may apply a
// scale to a sum and not to each weight.
//
// COMPRESSED_MATMUL is MATMUL, and has its MatMulParameters, with no batches and no `transpose_a`.
// Its inputs are a, the weights, and perhaps a bias, which need not be a constant. The weights are
// [depth, columns], or [columns, depth] with `transpose_b`. It takes an activation.
//
// COMPRESSED_GATHER is GATHER along axis 0, and has no parameters. Its inputs are the weights, as
// [columns, depth], and int32 or int64 indices, which the kernel must check. Each index picks one
// column, so a table that is also a product's weights has the same form in both. The output has
// `depth` elements for each index, whatever its shape.
#pragma once

#include <cstdint>

#include "hal/graph/tensor_type.h"
#include "hal/model/shape.h"

namespace nnhal {

// Where the elements and scales of such weights lie. It refers to the type's quantization.
class CompressedMatrix {
 public:
  // `is_transposed` if they are [columns, depth].
  CompressedMatrix(const TensorType& type, bool is_transposed)
      : quantization_(type.quantization),
        is_transposed_(is_transposed),
        depth_(type.dimensions[is_transposed ? 1 : 0]),
        columns_(type.dimensions[is_transposed ? 0 : 1]),
        block_size_(type.channels() != nullptr && type.channels()->block_size > 0
                        ? type.channels()->block_size
                        : depth_),
        blocks_(DivideRoundingUp(depth_, block_size_)) {}

  bool is_transposed() const { return is_transposed_; }
  int64_t depth() const { return depth_; }
  int64_t columns() const { return columns_; }

  // Without blocks, all of a column is one.
  int64_t block_size() const { return block_size_; }
  int64_t blocks() const { return blocks_; }

  int64_t ElementIndex(int64_t step, int64_t column) const {
    return is_transposed_ ? column * depth_ + step : step * columns_ + column;
  }

  // For floats they are 1 and 0.
  float Scale(int64_t block, int64_t column) const {
    if (quantization_.channels != nullptr) {
      return quantization_.channels->scales[ScaleIndex(block, column)];
    }
    return quantization_.scale != 0 ? quantization_.scale : 1;
  }
  int32_t ZeroPoint(int64_t block, int64_t column) const {
    if (quantization_.channels == nullptr) return quantization_.zero_point;
    const auto& zero_points = quantization_.channels->zero_points;
    return zero_points.empty() ? 0 : zero_points[ScaleIndex(block, column)];
  }

 private:
  int64_t ScaleIndex(int64_t block, int64_t column) const {
    return is_transposed_ ? column * blocks_ + block : block * columns_ + column;
  }

  const Quantization& quantization_;
  bool is_transposed_;
  int64_t depth_;
  int64_t columns_;
  int64_t block_size_;
  int64_t blocks_;
};

}  // namespace nnhal
