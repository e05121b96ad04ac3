// Reads which axes a Resize or an Upsample changes, and by how much.
#pragma once

#include <optional>
#include <vector>

#include "client/import/onnx/operators/images/sampling.h"

namespace nnhal::onnx {

// Upsample is such, and so is the first version of Resize. They also have few modes.
inline bool HasOnlyScales(const NodeLowering& node) {
  return node.opset() < 11 || node.source().op_type == "Upsample";
}

struct ResizedAxis {
  int axis = 0;
  Size before = 0;
  Size after = 0;

  // Nothing if it is known to be after / before. It is a float32 of shape [1], as are the others.
  std::optional<Real> scale;
  std::optional<int64_t> whole_scale;  // If it is known to be a whole number.

  // For tf_crop_and_resize: the part that is kept, in shares of the axis.
  struct Crop {
    Real start;
    Real end;
  };
  std::optional<Crop> crop;
};

// In order, and without those that are known to stay as they are. It may replace the input `x` by
// one that a run checks.
absl::StatusOr<std::vector<ResizedAxis>> ReadResizedAxes(NodeLowering& node, bool crops,
                                                         OperandId& x);

}  // namespace nnhal::onnx
