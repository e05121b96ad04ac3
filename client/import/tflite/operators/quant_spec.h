// A FULLY_CONNECTED whose `quant_spec` says how it must round its float inputs.
#pragma once

#include "client/import/tflite/node_lowering.h"

namespace nnhal::tflite {

// The layer's result, with one row for each row of its input. The weights are [units, depth].
absl::StatusOr<OperandId> MultiplyBySpec(NodeLowering& node, int64_t units, int64_t depth);

}  // namespace nnhal::tflite
