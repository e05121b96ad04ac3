#pragma once

#include <cstdint>

#include "client/import/onnx/node_lowering.h"

namespace nnhal::onnx {

// Cuts the last axis of `x` into a further one of `length`. Zeros fill up the last block.
OperandId InBlocks(Emitter& to, OperandId x, int64_t length);

// The first `count` unsigned integers of 2, 4 or 8 bits in each row of `bytes`, which is uint8 and
// has its lowest bits first. A constant gives a packed constant, and anything else uint8.
OperandId UnpackRows(Emitter& to, OperandId bytes, int bits, const Size& count);

}  // namespace nnhal::onnx
