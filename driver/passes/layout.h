#pragma once

#include "driver/passes/rewriter.h"

namespace nnhal::driver {

// For a Build. Emits an NCHW layer, whose result is `output`, as an NHWC one between two
// transposes. For any other node it gives kNoTensor.
TensorId LayerInNhwc(Rewriter& rewriter, const Node& node, const TensorType& output);

}  // namespace nnhal::driver
