// The clamps that NNAPI fuses into the end of an operation.
#pragma once

#include <cstdint>

#include "hal/model/elements.h"

namespace nnhal {

enum class Activation : int32_t { kNone = 0, kRelu = 1, kRelu1 = 2, kRelu6 = 3 };

// The real numbers that `activation` lets through.
ValueRange RealRange(Activation activation);

}  // namespace nnhal
