// The constants that NNAPI's quantized types cannot hold as they are stored.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "client/import/tflite/source_graph.h"
#include "hal/model/operand_info.h"

namespace nnhal::tflite {

// Whether it is a constant with elements of 4 or 2 bits, or one of 8 bits with blocks, with a scale
// that is not above 0, or with a zero point for each channel.
bool IsCompressed(const Tensor& tensor);

// Such a constant of `graph`, as it is stored. The result is OperandInfo::is_compressed.
absl::StatusOr<OperandInfo> DescribeCompressed(const SourceGraph& graph, const Tensor& tensor);

// Whether one of NNAPI's 8-bit types can hold its values, for a kernel that works on integers.
bool CanBeWidened(const Tensor& tensor);

// The constant in that type, and its elements if they are stored in fewer bits.
absl::StatusOr<OperandInfo> DescribeWidened(const Tensor& tensor);
absl::StatusOr<std::vector<std::byte>> Widen(const Tensor& tensor, int64_t count);

}  // namespace nnhal::tflite
