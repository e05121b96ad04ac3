#pragma once

#include "client/import/onnx/node_lowering.h"

namespace nnhal::onnx {

// Gives each group of channels of each image a mean of 0 and a variance of 1. `x` has floats, and
// the shape [batches, channels, ...].
OperandId NormalizeGroups(Emitter& to, OperandId x, const Size& groups, double epsilon);

}  // namespace nnhal::onnx
