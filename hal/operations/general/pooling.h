// AVERAGE_POOL_2D, MAX_POOL_2D and L2_POOL_2D. Padding takes no part in a result, and a window that
// lies wholly in the padding gives 0.
#pragma once

#include "hal/operations/general/window.h"

namespace nnhal {

struct PoolingParameters {
  Window window;
};

}  // namespace nnhal
