// Reads an image between its pixels. A coordinate counts pixels, from the center of the first.
#pragma once

#include <optional>
#include <vector>

#include "client/import/onnx/operators/images/family.h"
#include "client/import/onnx/operators/math/real.h"

namespace nnhal::onnx {

inline Real Floor(Real x) { return x.Apply(OperationType::kFloor); }
inline Real Ceil(Real x) { return x.Apply(built_in::kCeil); }

// Between a size and a tensor of shape [1]. The second rounds toward zero.
Real RealOf(Emitter& to, const Size& size, OperandType type);
Size SizeOf(Real x);

// 0, 1 and so on, along the first axis of a tensor of `rank`.
Real Steps(Emitter& to, const Size& count, OperandType type, int rank = 1);

// From [a, b, ...] to [a * b, ...].
Real MergeFirstAxes(Real x);

// The pixel at each whole position, or the nearest of the `length` that there are.
OperandId PixelsAt(Real positions, const Size& length);

// What a pixel weighs, by its distance from a point.
struct Filter {
  std::optional<double> cubic_coefficient;  // Without one it is linear.
  std::optional<Real> narrowing;            // A factor of all distances, which is at most 1.
};

// The pixels that make up each of some points, along one axis. Both tensors have the points' axes
// after one for the taps.
struct Taps {
  Real positions;               // Whole numbers, which may lie outside the image.
  std::optional<Real> weights;  // A lone tap may have none.
};
Taps TapsAround(Real coordinates, const Filter& filter);

// `image` with one more pixel at each end of each spatial axis, which is 0.
Real WithZeroBorder(Real image);

// Gives [the points' axes, channels]. `batches` has each point's image as an int32, and `taps` has
// an entry for each spatial axis. The points have one rank in all, and broadcast. `reducer` joins
// the weighted pixels of a point, and a position outside the image stands for the nearest one.
Real Sample(Real image, OperandId batches, const std::vector<Taps>& taps,
            OperationType reducer = OperationType::kReduceSum);

}  // namespace nnhal::onnx
