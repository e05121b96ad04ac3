#pragma once

#include <cstdint>
#include <vector>

#include "hal/backend.h"
#include "hal/model.h"

namespace nnhal::driver {

// The 8-bit operands on either side of a subgraph's floats, as far off as FuseQuantization looks.
// It judges by the kinds of operations alone, so it may find one that the pass does not reach.
class QuantizedNeighbors {
 public:
  // It finds none for a backend that does not want that pass. `subgraph` outlives it.
  QuantizedNeighbors(const Subgraph& subgraph, const Optimizations& wanted);

  // What `operand` is dequantized from, and what it is quantized into, or null.
  const Operand* Before(int32_t operand) const { return before_[operand]; }
  const Operand* After(int32_t operand) const { return after_[operand]; }

 private:
  std::vector<const Operand*> before_;
  std::vector<const Operand*> after_;
};

}  // namespace nnhal::driver
