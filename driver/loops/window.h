// A block of a tensor that moves by the same amount in each pass.
#pragma once

#include <cstdint>
#include <optional>

#include "absl/container/inlined_vector.h"
#include "hal/model/shape.h"

namespace nnhal::driver::loops {

template <typename Number>
struct WindowAxis {
  Number start = {};
  Number stride = {};
  Number size = {};
  bool reaches_end = false;  // If so, `size` means nothing.

  // How many dimensions it becomes in the block's shape. Unless that is 1, its size must be 1.
  int rank = 1;
};

template <typename Number>
struct Window {
  absl::InlinedVector<WindowAxis<Number>, 6> axes;
  bool keeps_rank_zero = false;  // If not, a block with no axes has the shape [1], as in NNAPI.

  template <typename Convert>
  auto Map(const Convert& convert) const {
    Window<decltype(convert(Number()))> result = {.keeps_rank_zero = keeps_rank_zero};
    for (const auto& [start, stride, size, reaches_end, rank] : axes) {
      result.axes.push_back({convert(start), convert(stride), convert(size), reaches_end, rank});
    }
    return result;
  }
};

// In elements.
struct Placement {
  Dimensions shape;
  int64_t offset = 0;
  int64_t stride = 0;
};

// Nothing unless the block is contiguous, has elements, and lies inside a tensor of the shape
// `whole` in each of `passes`, which is 1 to 2^32 - 1. No view is ever made without this check.
std::optional<Placement> Place(const Window<int32_t>& window, const Dimensions& whole,
                               int64_t passes);

}  // namespace nnhal::driver::loops
