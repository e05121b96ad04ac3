// How a source tensor is held in an NNAPI model.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/import/tflite/source_graph.h"
#include "hal/model/operand_info.h"

namespace nnhal::tflite {

// The tensor's type, quantization and declared shape. A scalar gets the shape [1], int64 becomes
// int32, and narrower integers without a scale get the scale 1.
absl::StatusOr<OperandInfo> DescribeTensor(const Tensor& tensor);

// The same for a constant, whose shape may hold a real 0. Int4 becomes int8.
absl::StatusOr<OperandInfo> DescribeConstant(const Tensor& tensor);

// The same without the shape. Files often hold stale shapes for computed tensors.
absl::StatusOr<OperandInfo> DescribeEncoding(const Tensor& tensor);

// A tensor with no elements, or a sparse one of zeros, needs no data to be a constant.
bool IsConstant(const Tensor& tensor);

// The tensor's signature as a declared shape. Empty if no dimension may vary.
Dimensions SignatureOf(const Tensor& tensor);

// The stored value that fills a variable tensor before the first run.
double InitialValue(const OperandInfo& info);

// The data of an int64 or int4 constant, as `info` from DescribeConstant stores it.
absl::StatusOr<std::vector<std::byte>> Repack(const Tensor& tensor, const OperandInfo& info);

// Its name, cut short: one tensor may be listed as an output any number of times.
std::string ShortName(const Tensor& tensor);

}  // namespace nnhal::tflite
