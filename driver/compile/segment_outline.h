#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

namespace nnhal::driver {

// Consecutive operations that can become one Program as soon as their inputs are there: none of
// them takes a parameter, or a shape, that depends on the data of another.
struct SegmentOutline {
  struct Input {
    int32_t operand = 0;
    bool is_parameter = false;  // Its value steers a shape, so the driver must read it back.
  };

  bool IsArithmetic(int32_t operation) const {
    return std::ranges::binary_search(arithmetic, operation);
  }

  std::vector<int32_t> operations;
  std::vector<int32_t> arithmetic;  // Those of them that are shape arithmetic, sorted.
  std::vector<Input> inputs;        // Without constants.
  std::vector<int32_t> outputs;     // Those that are needed afterwards.

  // The outputs whose first dimension the last operation counts, as indexes into `outputs`.
  std::vector<int32_t> counted_outputs;
};

}  // namespace nnhal::driver
