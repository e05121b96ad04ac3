#include "client/import/onnx/operators/images/sampling.h"

#include "client/import/common/margins.h"
#include "client/import/onnx/operators/math/reductions.h"

namespace nnhal::onnx {
namespace {

using enum OperationType;

// Keys' cubic convolution.
Real CubicWeight(Real distance, double a) {
  const Real x = Min(distance, 2);
  const Real inner = ((a + 2) * x - (a + 3)) * x * x + 1;
  const Real outer = a * (x - 1) * (x - 2) * (x - 2);
  return Where(x < 1, inner, outer);
}

// Each tap of `a` with each tap of `b`.
Real EachPair(OperationType type, Real a, Real b) {
  return MergeFirstAxes(Binary(type, Real(a.to(), WithNewAxis(a.to(), a.id(), 1)), b));
}

}  // namespace

Real RealOf(Emitter& to, const Size& size, OperandType type) {
  return Real(to, to.Vector({size})).As(type);
}

Size SizeOf(Real x) {
  const Sizes sizes = x.to().Elements(x.As(spec::kI32).id());
  return sizes.empty() ? 0 : sizes[0];
}

Real Steps(Emitter& to, const Size& count, OperandType type, int rank) {
  const OperandId steps = to.Iota(count, type);
  return {to, rank > 1 ? to.Reshape(steps, Joined({count}, Sizes(rank - 1, 1))) : steps};
}

Real MergeFirstAxes(Real x) {
  Emitter& to = x.to();
  const Sizes shape = to.Shape(x.id());
  if (!to.status().ok()) return x;
  return {to,
          to.Reshape(x.id(), Joined({to.Product(shape, 0, 2)}, {shape.begin() + 2, shape.end()}))};
}

OperandId PixelsAt(Real positions, const Size& length) {
  const Real last = RealOf(positions.to(), Length(positions.to(), length) - 1, spec::kI32);
  return Max(Min(positions.As(spec::kI32), last), 0).id();
}

Taps TapsAround(Real coordinates, const Filter& filter) {
  Emitter& to = coordinates.to();
  const int64_t support = filter.cubic_coefficient ? 2 : 1;
  const Length reach(to, filter.narrowing ? SizeOf(Ceil(support / *filter.narrowing)) : support);
  const Real offsets = Steps(to, reach * 2, coordinates.type(), to.Rank(coordinates.id()) + 1) -
                       RealOf(to, reach - 1, coordinates.type());
  const Real below = Floor(coordinates);
  Real distances = Abs(offsets - (coordinates - below));
  if (filter.narrowing) distances = distances * *filter.narrowing;
  return {below + offsets, filter.cubic_coefficient
                               ? CubicWeight(distances, *filter.cubic_coefficient)
                               : Max(1 - distances, 0)};
}

Real WithZeroBorder(Real image) {
  std::vector<importer::Margins> margins(kFirstSpatialAxis);
  margins.resize(image.to().Rank(image.id()), {1, 1});
  return {image.to(), importer::AddMargins(image.to(), image.id(), image.Like(0).id(), margins)};
}

// With the channels last, each tap is one row of a table.
Real Sample(Real image, OperandId batches, const std::vector<Taps>& taps, OperationType reducer) {
  Emitter& to = image.to();
  const Sizes shape = to.Shape(image.id());
  if (!to.status().ok()) return image;
  Real rows(to, WithNewAxis(to, batches, 0));
  Length row_count(to, shape[0]);
  std::optional<Real> weights;
  for (size_t i = 0; i < taps.size(); ++i) {
    const Size& length = shape[kFirstSpatialAxis + i];
    rows = EachPair(kAdd, rows * RealOf(to, length, spec::kI32),
                    {to, PixelsAt(taps[i].positions, length)});
    row_count = row_count * length;
    weights = weights ? EachPair(kMul, *weights, *taps[i].weights) : taps[i].weights;
  }
  const int last = static_cast<int>(shape.size()) - 1;
  const OperandId table = to.Reshape(MoveAxis(to, image.id(), 1, last), {row_count, shape[1]});
  if (!weights) return {to, to.Gather(table, 0, to.Apply(kSqueeze, {rows.id(), to.Vector({0})}))};
  const Real factors(to, WithNewAxis(to, weights->As(image.type()).id(), to.Rank(weights->id())));
  const Real products = Real(to, to.Gather(table, 0, rows.id())) * factors;
  return {to, Reduce(to, reducer, products.id(), {0}, /*keep_dims=*/false)};
}

}  // namespace nnhal::onnx
