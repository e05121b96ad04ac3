#include "driver/loops/window.h"

#include <algorithm>

#include "hal/limits.h"

namespace nnhal::driver::loops {

std::optional<Placement> Place(const Window<int32_t>& window, const Dimensions& whole,
                               int64_t passes) {
  if (window.axes.size() != whole.size()) return std::nullopt;
  Placement placement;
  bool has_rows = false;  // Whether an earlier axis has a size above 1.
  for (size_t i = 0; i < whole.size(); ++i) {
    const WindowAxis<int32_t>& axis = window.axes[i];
    const int64_t stride = passes > 1 ? axis.stride : 0;
    const int64_t size = axis.reaches_end ? whole[i] - axis.start : axis.size;
    const auto [lowest, highest] =
        std::minmax<int64_t>({axis.start, axis.start + stride * (passes - 1)});
    if (size <= 0 || lowest < 0 || highest > whole[i] - size || (has_rows && size != whole[i]) ||
        (axis.rank != 1 && size != 1)) {
      return std::nullopt;
    }
    has_rows = has_rows || size > 1;
    placement.shape.insert(placement.shape.end(), axis.rank, size);
    placement.offset = placement.offset * whole[i] + axis.start;
    placement.stride = placement.stride * whole[i] + stride;
  }
  if (placement.shape.empty() && !window.keeps_rank_zero) placement.shape = {1};
  if (placement.shape.size() > kMaxRank) return std::nullopt;
  return placement;
}

}  // namespace nnhal::driver::loops
