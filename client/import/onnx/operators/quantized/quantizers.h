#pragma once

#include "client/import/onnx/operators/quantized/scaling.h"

namespace nnhal::onnx {

struct Quantized {
  OperandId values;
  Scaling scaling;
};

// What DynamicQuantizeLinear makes of `x`: uint8, over the range of its values and 0.
Quantized QuantizeByRange(Emitter& to, OperandId x);

}  // namespace nnhal::onnx
