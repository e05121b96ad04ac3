// How a source tensor is held in a model.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/import/tflite/source_graph.h"
#include "hal/model/operand_info.h"

namespace nnhal::tflite {

// The tensor's type, quantization and resolved shape. Without a scale the type is a plain one. Int4
// becomes int8.
absl::StatusOr<OperandInfo> DescribeTensor(const Tensor& tensor);

// The same without the shape. Files often hold stale shapes for computed tensors.
absl::StatusOr<OperandInfo> DescribeEncoding(const Tensor& tensor);

// Whether the source holds its values. A sparse tensor of zeros takes no bytes for that.
bool HasData(const Tensor& tensor);

// A tensor with no elements needs no data to be a constant.
bool IsConstant(const Tensor& tensor);

// The tensor's signature as a declared shape. Empty if no dimension may vary.
Dimensions SignatureOf(const Tensor& tensor);

// The stored value that fills a variable tensor before the first run.
double InitialValue(const OperandInfo& info);

// The `count` elements of an int4 constant, as int8.
absl::StatusOr<std::vector<std::byte>> UnpackInt4(const Tensor& tensor, int64_t count);

// Its name, cut short: one tensor may be listed as an output any number of times.
std::string ShortName(const Tensor& tensor);

}  // namespace nnhal::tflite
