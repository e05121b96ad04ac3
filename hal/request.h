// The arguments of one run as a client states them, unchecked.
#pragma once

#include <memory>
#include <vector>

#include "hal/memory.h"
#include "hal/model.h"
#include "hal/shape.h"

namespace nnhal {

struct RequestArgument {
  bool has_no_value = false;
  DataLocation location;
  Dimensions dimensions;  // Completes the model's shape. Empty if there is nothing to add.
};

struct Request {
  std::vector<RequestArgument> inputs;
  std::vector<RequestArgument> outputs;
  std::vector<std::shared_ptr<const Memory>> pools;
};

}  // namespace nnhal
