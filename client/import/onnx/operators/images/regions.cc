// The pools over boxes. NNAPI's refuse a box that leaves the image, and shift no pixels by a half,
// so these sample instead. The points are [boxes, rows of bins, columns of bins].
#include <array>
#include <string_view>

#include "client/import/onnx/operators/images/sampling.h"
#include "client/import/onnx/operators/math/reductions.h"

namespace nnhal::onnx {
namespace {

using enum OperationType;

// The boxes and their bins along one spatial axis, in pixels of the image.
struct Bins {
  Real start;  // [boxes, 1, 1]
  Real end;
  Real numbers;  // Of the bins, along their own axis.
  double count;
  Real length;  // Of the image.
};

// Input 1 has a row of `width` for each box, which ends in x1, y1, x2 and y2.
absl::StatusOr<std::array<Bins, 2>> ReadBins(NodeLowering& node, int64_t width,
                                             const Dimensions& counts) {
  NNHAL_RETURN_IF_ERROR(ExpectFloats(node, 0));
  NNHAL_ASSIGN_OR_RETURN(const Sizes image, node.InputShape(0, 4, 4));
  NNHAL_ASSIGN_OR_RETURN(const Sizes boxes, node.InputShape(1, 2, 2));
  for (const int64_t count : counts) {
    if (count >= 1 && count <= kMaxDimension) continue;
    return InvalidArgument("the output's sizes must be 1 to ", kMaxDimension, ", got ", count);
  }
  const OperandId rows = RequireShape(node, node.Input(1), {boxes[0], width}, "rois");
  const Real corners =
      Real(node, WithNewAxis(node, rows, 1)).Widened() * node.Float("spatial_scale", 1);
  const auto along = [&](int i) {
    return Bins{{node, node.Slice(corners.id(), 2, width - 3 - i, 1)},
                {node, node.Slice(corners.id(), 2, width - 1 - i, 1)},
                Steps(node, counts[i], corners.type(), 2 - i),
                static_cast<double>(counts[i]),
                RealOf(node, image[kFirstSpatialAxis + i], corners.type())};
  };
  return std::array{along(0), along(1)};
}

// Every bin gets as many samples as the one that needs the most.
Size MostOf(Real counts) {
  Emitter& to = counts.to();
  const OperandId most = Reduce(to, kReduceMax, to.Reshape(counts.id(), {-1}), {0}, true);
  return Length(to, SizeOf({to, most})).AtLeast(1);
}

// `batches` has the image of each box. One that is out of range fails the run.
OperandId PoolBins(NodeLowering& node, OperandId batches, const std::vector<Taps>& taps,
                   OperationType reducer) {
  const Real image = RealInput(node, 0);
  const OperandId numbers = node.Iota(node.Product(node.Shape(image.id()), 0, 1));
  const OperandId checked = node.Gather(numbers, 0, node.Reshape(batches, {-1, 1, 1}));
  return MoveAxis(node, Sample(image.Widened(), checked, taps, reducer).As(image.type()).id(), 3,
                  1);
}

// A sample more than a pixel outside the image is 0.
Taps AlignedTaps(const Bins& bins, bool shifts, int64_t ratio, bool averages) {
  Emitter& to = bins.start.to();
  const Real start = shifts ? bins.start - 0.5 : bins.start;
  const Real size = (shifts ? bins.end - 0.5 - start : Max(bins.end - start, 1)) / bins.count;
  const Real count = ratio > 0 ? size.Like(static_cast<double>(ratio)) : Ceil(size);
  const Real samples = Steps(to, ratio > 0 ? ratio : MostOf(count), size.type(), 4);
  // Those that a bin does not need repeat its last, and add nothing to an average.
  const Real divisor = Max(count, 1);
  const Real at = start + bins.numbers * size + (Min(samples, divisor - 1) + 0.5) * size / divisor;
  const Real share = averages ? Where(samples < count, 1 / divisor, 0) : Min(Max(count, 0), 1);
  const Taps taps = TapsAround(Min(Max(at, 0), bins.length - 1), {});
  const Real weights = *taps.weights * Where(at < -1, 0, Where(at > bins.length, 0, share));
  return {MergeFirstAxes(taps.positions), MergeFirstAxes(weights)};
}

// As in ONNX's own tests, the mode "max" takes the greatest of the weighted pixels, and not of the
// samples that they add up to.
Result RoiAlign(NodeLowering& node) {
  NNHAL_ASSIGN_OR_RETURN(
      const auto bins,
      ReadBins(node, 4, {node.Int("output_height", 1), node.Int("output_width", 1)}));
  const bool averages = node.Choice("mode", {"avg", "max"}) == "avg";
  constexpr std::string_view kMode = "coordinate_transformation_mode";
  const bool shifts = node.Has(kMode)
                          ? node.Choice(kMode, {"half_pixel", "output_half_pixel"}) == "half_pixel"
                          : node.opset() >= 16;
  const int64_t ratio = node.Int("sampling_ratio", 0);
  if (ratio > kMaxRegionSamples) {
    return InvalidArgument("sampling_ratio must be at most ", kMaxRegionSamples, ", got ", ratio);
  }
  return PoolBins(node, node.Input(2),
                  {AlignedTaps(bins[0], shifts, ratio, averages),
                   AlignedTaps(bins[1], shifts, ratio, averages)},
                  averages ? kReduceSum : kReduceMax);
}

// Corners are rounded away from zero, and both belong to the box. A bin with no pixels gives 0.
Taps CoveredPixels(const Bins& bins) {
  const auto rounded = [](Real x) { return Sign(x) * Floor(Abs(x) + 0.5); };
  const auto inside = [&](Real x) { return Min(Max(x, 0), bins.length); };
  const Real start = rounded(bins.start);
  const Real size = Max(rounded(bins.end) - start + 1, 1) / bins.count;
  const Real first = inside(start + Floor(bins.numbers * size));
  const Real end = inside(start + Ceil((bins.numbers + 1) * size));
  const Real steps = Steps(first.to(), MostOf(end - first), first.type(), 4);
  const Real positions = Min(first + steps, end - 1);
  return {positions, (positions >= first).As(first.type())};
}

Result MaxRoiPool(NodeLowering& node) {
  const Dimensions counts = node.Ints("pooled_shape");
  if (counts.size() != 2)
    return InvalidArgument("pooled_shape needs 2 values, got ", counts.size());
  NNHAL_ASSIGN_OR_RETURN(const auto bins, ReadBins(node, 5, counts));
  return PoolBins(node, node.Convert(node.Slice(node.Input(1), 1, 0, 1), Int32Tensor({})),
                  {CoveredPixels(bins[0]), CoveredPixels(bins[1])}, kReduceMax);
}

constexpr OperatorRule kRules[] = {
    {"MaxRoiPool", MaxRoiPool, 2, 0, "pooled_shape spatial_scale"},
    {"RoiAlign", RoiAlign, 3, 0,
     "coordinate_transformation_mode mode output_height output_width sampling_ratio spatial_scale"},
};

}  // namespace

std::span<const OperatorRule> RegionRules() { return kRules; }

}  // namespace nnhal::onnx
