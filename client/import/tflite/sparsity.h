// Sparse constants, which are expanded as they are imported.
#pragma once

#include <cstddef>
#include <vector>

#include "absl/status/statusor.h"
#include "client/import/tflite/source_graph.h"
#include "hal/model/operand_info.h"

namespace nnhal::tflite {

// All elements of the constant that `info`, from DescribeConstant, describes. It is not empty.
absl::StatusOr<std::vector<std::byte>> Densify(const Sparsity& sparsity,
                                               std::span<const std::byte> stored,
                                               const OperandInfo& info);

}  // namespace nnhal::tflite
