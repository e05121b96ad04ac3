// How a source tensor is held in an NNAPI model.
#pragma once

#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "client/tflite/source_graph.h"
#include "hal/operand_info.h"

namespace nnhal::tflite {

// The tensor's type, quantization and declared shape. A scalar gets the shape [1], int64 becomes
// int32, and 8-bit integers without a scale get the scale 1.
absl::StatusOr<OperandInfo> DescribeTensor(const Tensor& tensor);

// The same without the shape. Files often hold stale shapes for computed tensors.
absl::StatusOr<OperandInfo> DescribeEncoding(const Tensor& tensor);

// A tensor with no elements needs no data to be a constant.
bool IsConstant(const Tensor& tensor);

// The elements of an int32 or int64 constant, which must all fit int32.
absl::StatusOr<std::vector<int32_t>> ReadInts(const Tensor& tensor);

}  // namespace nnhal::tflite
