// What the files of this family share. An image is [batches, channels, ...], and the axes after
// those two are its spatial ones.
#pragma once

#include <span>

#include "client/import/common/control_flow.h"
#include "client/import/common/length.h"
#include "client/import/onnx/operators/operators.h"

namespace nnhal::onnx {

using importer::Length;
using importer::RequireShape;
using importer::WithNewAxis;

inline constexpr int kFirstSpatialAxis = 2;
inline constexpr bool kChannelsFirst = true;  // For NNAPI's parameter `use_nchw`.

// The sizes of the spatial axes. A failed call may have given a shape that is too short for any.
Sizes SpatialSizes(const Sizes& shape);

// `head`, and then `tail`.
Sizes Joined(Sizes head, const Sizes& tail);

// The axes [first, end).
Sizes AxesBetween(int64_t first, int64_t end);

// `x` with one axis moved to another place, and the others in their order.
OperandId MoveAxis(Emitter& to, OperandId x, int from, int place);

// NNAPI's layers take two spatial axes, so an image with one gets a height of 1.
inline OperandId AddHeight(Emitter& to, OperandId x) {
  return WithNewAxis(to, x, kFirstSpatialAxis);
}
OperandId DropHeight(Emitter& to, OperandId x);

// Fails unless the input has floats.
absl::Status ExpectFloats(NodeLowering& node, size_t i);

std::span<const OperatorRule> ConvolutionRules();
std::span<const OperatorRule> PoolingRules();
std::span<const OperatorRule> UnpoolingRules();
std::span<const OperatorRule> ResizingRules();
std::span<const OperatorRule> GridRules();
std::span<const OperatorRule> RegionRules();
std::span<const OperatorRule> SuppressionRules();
std::span<const OperatorRule> ImageNormRules();

}  // namespace nnhal::onnx
