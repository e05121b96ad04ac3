// The clamps that NNAPI fuses into the end of an operation.
#pragma once

#include <cstdint>

#include "hal/model/elements.h"
#include "hal/model/operand_info.h"

namespace nnhal {

enum class Activation : int32_t { kNone = 0, kRelu = 1, kRelu1 = 2, kRelu6 = 3 };

// The real numbers that `activation` lets through.
ValueRange RealRange(Activation activation);

// The same range in the stored values of `output`, within what its type can hold.
ValueRange StoredRange(Activation activation, const OperandInfo& output);

}  // namespace nnhal
