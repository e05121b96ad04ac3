#pragma once

#include "client/import/onnx/node_lowering.h"

namespace nnhal::onnx {

// MEAN or one of the REDUCE operations, along `axes`. With no axes it gives `x`. Integers wrap.
OperandId Reduce(Emitter& to, OperationType type, OperandId x, const Sizes& axes, bool keep_dims);

}  // namespace nnhal::onnx
