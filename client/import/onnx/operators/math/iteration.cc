// Running sums and products, and determinants. All but CumSum become loops over whole tensors.
#include "client/import/common/control_flow.h"
#include "client/import/onnx/operators/math/family.h"
#include "client/import/onnx/operators/math/products.h"
#include "client/import/onnx/operators/math/real.h"
#include "client/import/onnx/operators/math/reductions.h"

namespace nnhal::onnx {
namespace {

using enum OperationType;
using importer::Operands;
using importer::Region;

Real Take(Real x, int axis, Real indices) {
  return {x.to(), x.to().Gather(x.id(), axis, indices.id())};
}

// An associative operation.
struct Monoid {
  Real (*combine)(Real, Real);
  double identity;
};

struct ScanOptions {
  bool exclusive = false;
  bool reverse = false;
};

// The sizes before `axis` as one, its own, and those after it as one.
absl::StatusOr<Sizes> SplitAround(Emitter& to, const Sizes& shape, const Size& axis) {
  NNHAL_ASSIGN_OR_RETURN(const ChosenAxis chosen, ChooseAxis(to, shape, axis));
  Size outer = 1;
  Size inner = 1;
  for (int i = 0; i < std::ssize(shape); ++i) {
    outer = to.Combine(kMul, outer, to.Choose(kLess, i, chosen.index, shape[i], 1));
    inner = to.Combine(kMul, inner, to.Choose(kGreater, i, chosen.index, shape[i], 1));
  }
  return Sizes{outer, chosen.length, inner};
}

// Moves the elements of [outer, length, inner] on by `distance` along the middle axis.
Real Shifted(Real x, const Size& length, Real distance, double fill) {
  const Real sources = Real(x.to(), x.to().Iota(length, spec::kI64)) - distance;
  const Real column(x.to(), x.to().Reshape(sources.id(), {length, 1}));
  return Where(column < 0, fill, Take(x, 1, Max(sources, 0)));
}

// Hillis and Steele's scan: after a pass, each element covers twice as many as before.
Result Scan(NodeLowering& node, Real input, const Size& axis, const Monoid& monoid,
            const ScanOptions& options) {
  NNHAL_ASSIGN_OR_RETURN(const Sizes shape, node.InputShape(0, 1));
  NNHAL_ASSIGN_OR_RETURN(const Sizes lines, SplitAround(node, shape, axis));
  if (node.IsEmpty(node.Input(0))) return node.Input(0);
  const auto directed = [&](OperandId x) {
    return options.reverse ? node.Apply(kReverse, {x, node.Vector({1})}) : x;
  };
  const Size& length = lines[1];
  const Real one(node, node.Vector({1}, spec::kI64));
  Real x(node, directed(node.Reshape(input.id(), lines)));
  if (options.exclusive) x = Shifted(x, length, one, monoid.identity);

  const auto test = [&](Region& region, const Operands& values) {
    return region.Binary(kLess, values[1], region.Vector({region.Capture(length)}, spec::kI64));
  };
  const auto pass = [&](Region& body, const Operands& values) {
    const Real covered(body, values[0]);
    const Real distance(body, values[1]);
    const Real before = Shifted(covered, body.Capture(length), distance, monoid.identity);
    return Operands{monoid.combine(before, covered).id(), (distance * 2).id()};
  };
  NNHAL_ASSIGN_OR_RETURN(const Operands last,
                         importer::EmitWhile(node, {x.id(), one.id()}, test, pass));
  return node.Convert(node.Reshape(directed(last[0]), shape), node.Encoding(node.Input(0)));
}

Result CumSum(NodeLowering& node) {
  return node.Apply(built_in::kCumsum, {node.Input(0), node.Parameter(node.InputSize(1)),
                                        node.Flag("exclusive"), node.Flag("reverse")});
}

// The product of a stretch may be out of range although no running product is, hence float64.
Result CumProd(NodeLowering& node) {
  const Real x = RealInput(node, 0);
  return Scan(node, x.is_float() ? x.As(spec::kTensorFloat64) : x, node.InputSize(1),
              {[](Real a, Real b) { return a * b; }, 1},
              {node.Flag("exclusive"), node.Flag("reverse")});
}

Real LogAddExp(Real a, Real b) {
  const Real greater = Max(a, b);
  return Where(Abs(greater) < kInfinity, greater + Softplus(Min(a, b) - greater), greater);
}

Result LogCumSumExp(NodeLowering& node) {
  return Scan(node, RealInput(node, 0).AsFloats(), node.Int("axis", 0), {LogAddExp, -kInfinity},
              {});
}

// One step of Gaussian elimination, with the greatest element of column `k` as the pivot. The row
// that makes way for the pivot's is negated, so the determinant stays the same.
Real Eliminate(Real matrix, Real k) {
  Emitter& to = matrix.to();
  const Sizes shape = to.Shape(matrix.id());
  if (!to.status().ok()) return matrix;
  const int down = static_cast<int>(shape.size()) - 2;
  const int across = down + 1;
  const Real rows(to, to.Reshape(to.Iota(shape[down]), {shape[down], 1}));

  const Real candidates = Where(rows >= k, Abs(Take(matrix, across, k)), -1);
  const OperandId best =
      to.Apply(built_in::General(kArgmax), {candidates.id(), down}, Int32Tensor({}));
  const Real is_best = rows == Real(to, to.Apply(kExpandDims, {best, down}));
  const Real pivot_row(
      to, Reduce(to, kReduceSum, Where(is_best, matrix, 0).id(), {down}, /*keep_dims=*/true));
  matrix = Where(rows == k, pivot_row, Where(is_best, -Take(matrix, down, k), matrix));

  const Real pivot = Take(pivot_row, across, k);
  const Real factors = Take(matrix, across, k) / Where(pivot == 0, 1, pivot);
  return Where(rows > k, matrix - factors * pivot_row, matrix);
}

Result Det(NodeLowering& node) {
  NNHAL_ASSIGN_OR_RETURN(const Sizes shape, node.InputShape(0, 2));
  const int rank = static_cast<int>(shape.size());
  OperandId matrix = RealInput(node, 0).AsFloats().id();
  if (!node.IsEmpty(matrix)) {
    const auto step = [](Region& body, OperandId k, const Operands& values) {
      return Operands{Eliminate({body, values[0]}, {body, body.Reshape(k, {1})}).id()};
    };
    const Size size = node.Combine(kMinimum, shape[rank - 2], shape[rank - 1]);
    NNHAL_ASSIGN_OR_RETURN(const Operands last, importer::EmitFor(node, size, {matrix}, step));
    matrix = last[0];
  }
  const OperandId diagonal = Diagonal(node, matrix, rank - 2, rank - 1);
  return node.Convert(Reduce(node, kReduceProd, diagonal, {0}, /*keep_dims=*/false),
                      node.Encoding(node.Input(0)));
}

constexpr OperatorRule kRules[] = {
    {"CumProd", CumProd, 2, 0, "exclusive reverse"},
    {"CumSum", CumSum, 2, 0, "exclusive reverse"},
    {"Det", Det},
    {"LogCumSumExp", LogCumSumExp, 1, 0, "axis"},
};

}  // namespace

std::span<const OperatorRule> IterationRules() { return kRules; }

}  // namespace nnhal::onnx
