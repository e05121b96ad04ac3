#pragma once

#include "client/import/tflite/node_lowering.h"

namespace nnhal::tflite {

// STRIDED_SLICE is Python's subscript: ranges, single indices, new axes and an ellipsis.
absl::Status LowerStridedSlice(NodeLowering& node);

}  // namespace nnhal::tflite
