// POOL, which slides a window over an image.
#pragma once

#include "hal/operations/general/window.h"

namespace nnhal {

enum class Pooling : uint8_t { kAverage, kMax, kL2 };

struct PoolingParameters {
  Window window;
  Pooling kind = Pooling::kAverage;

  // Padding takes no part in a result, and a window that lies wholly in it gives 0. If this is set,
  // which only a pass does, it counts as real zeros.
  bool padding_counts = false;
};

}  // namespace nnhal
