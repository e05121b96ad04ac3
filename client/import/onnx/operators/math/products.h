// Products of matrices, for the operators that have one inside.
#pragma once

#include <optional>

#include "client/import/onnx/node_lowering.h"

namespace nnhal::onnx {

struct ProductOptions {
  bool transpose_a = false;  // Neither has an effect on a vector.
  bool transpose_b = false;
  std::optional<OperandId> bias;  // It broadcasts to the result.
};

// As NumPy's matmul: the leading axes broadcast, and a vector stands for a row or a column.
OperandId MatMul(Emitter& to, OperandId a, OperandId b, const ProductOptions& options = {});

// alpha a b + beta c, with the node's attributes alpha, beta, transA and transB.
OperandId Gemm(NodeLowering& node, OperandId a, OperandId b, std::optional<OperandId> c);

// The elements whose indices along two different axes are equal. That index is the result's first
// axis, and the others follow in their order.
OperandId Diagonal(Emitter& to, OperandId x, int first_axis, int second_axis);

}  // namespace nnhal::onnx
