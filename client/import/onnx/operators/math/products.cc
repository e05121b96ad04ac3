#include "client/import/onnx/operators/math/products.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "client/import/onnx/operators/math/family.h"
#include "client/import/onnx/operators/math/real.h"

namespace nnhal::onnx {
namespace {

using enum OperationType;

// Whether FULLY_CONNECTED takes the product. More devices have that than BATCH_MATMUL.
bool IsFullyConnected(const OperandInfo& a, const OperandInfo& b, const ProductOptions& options) {
  return (a.type == spec::kF32 || a.type == spec::kF16) && !options.transpose_a &&
         options.transpose_b && a.rank() == 2 && b.rank() == 2 && !a.is_exact &&
         b.element_count() > 0 && a.dimensions[1] == b.dimensions[1];
}

bool HasOneForEachColumn(const OperandInfo& bias, int64_t columns) {
  return bias.rank() > 0 && bias.rank() <= 2 && bias.dimensions.back() == columns &&
         bias.element_count() == columns;
}

// The bias may not enlarge the product along an axis whose size is known.
OperandId AddBias(Emitter& to, OperandId product, std::optional<OperandId> bias) {
  if (!bias) return product;
  const OperandInfo info = to.Info(product);
  const OperandId sum = to.Binary(kAdd, product, *bias);
  if (!MergeShapes(info.shape(), to.Info(sum).shape())) {
    return to.Fail(InvalidArgument(to.Info(*bias), " does not broadcast to the product, ", info));
  }
  to.builder().Declare(sum, info.shape());
  return sum;
}

OperandId FullyConnected(Emitter& to, OperandId a, OperandId b, std::optional<OperandId> bias) {
  const int64_t columns = to.Info(b).dimensions[0];
  const bool takes_bias = bias && HasOneForEachColumn(to.Info(*bias), columns);
  const OperandId row =
      takes_bias ? to.Reshape(*bias, {columns}) : to.Constant(to.Info(a).WithShape({columns}), {0});
  const OperandId product = to.Apply(kFullyConnected, {a, b, row, Activation::kNone});
  return takes_bias ? product : AddBias(to, product, bias);
}

// NNAPI's BATCH_MATMUL does not broadcast.
bool HaveEqualBatches(const Dimensions& a, const Dimensions& b) {
  return a.size() >= 2 && a.size() == b.size() && std::count(a.begin(), a.end() - 2, 0) == 0 &&
         std::equal(a.begin(), a.end() - 2, b.begin());
}

// A stack of matrices times one matrix, as one product of all their rows, which NNAPI can say.
OperandId MultiplyRows(Emitter& to, OperandId a, OperandId b, ProductOptions options) {
  Sizes shape = to.Shape(a);
  if (!to.status().ok()) return {};
  const OperandId rows = to.Reshape(a, {-1, shape.back()});
  shape.back() = to.Info(b).dimensions[options.transpose_b ? 0 : 1];
  std::optional<OperandId> late_bias;
  if (options.bias && to.Info(*options.bias).rank() != 1) std::swap(late_bias, options.bias);
  return AddBias(to, to.Reshape(MatMul(to, rows, b, options), shape), late_bias);
}

// Integers are multiplied in their own type if that is exact.
Real Times(Real x, double factor) {
  if (factor == 1) return x;
  const bool is_whole = factor >= 0 && factor <= INT32_MAX && factor == std::floor(factor);
  return (is_whole ? x : x.AsFloats()) * factor;
}

}  // namespace

// Weights keep the file's layout, so that no copy of them is made. The driver's passes take a
// constant bias into the product.
OperandId MatMul(Emitter& to, OperandId a, OperandId b, const ProductOptions& options) {
  const OperandInfo left = to.Info(a);
  const OperandInfo right = to.Info(b);
  if (IsFullyConnected(left, right, options)) return FullyConnected(to, a, b, options.bias);
  if (left.rank() > 2 && right.rank() == 2 && !options.transpose_a && left.element_count() > 0 &&
      right.element_count() > 0) {
    return MultiplyRows(to, a, b, options);
  }
  const bool is_row = to.Rank(a) == 1;
  const bool is_column = to.Rank(b) == 1;
  if (is_row) a = to.Reshape(a, {1, -1});
  if (is_column) b = to.Reshape(b, {-1, 1});
  const bool suits_nnapi = HaveEqualBatches(to.Info(a).dimensions, to.Info(b).dimensions);
  OperandId product =
      to.Apply(suits_nnapi ? kBatchMatmul : built_in::General(kBatchMatmul),
               {a, b, options.transpose_a && !is_row, options.transpose_b && !is_column});
  if (is_row || is_column) {
    Sizes shape = to.Shape(product);
    if (!to.status().ok()) return {};
    if (is_row) shape.erase(shape.end() - 2);
    if (is_column) shape.pop_back();
    product = to.Reshape(product, shape);
  }
  return AddBias(to, product, options.bias);
}

OperandId Gemm(NodeLowering& node, OperandId a, OperandId b, std::optional<OperandId> c) {
  if (const int rank = node.Rank(b); rank != 2) {
    return node.Fail(InvalidArgument("the second matrix must have rank 2, got ", rank));
  }
  ProductOptions options = {node.Flag("transA"), node.Flag("transB")};
  const double alpha = node.Float("alpha", 1);
  const double beta = node.Float("beta", 1);
  if (beta == 0) c.reset();  // Not even its NaNs count.
  if (alpha == 1 && (beta == 1 || !c)) {
    options.bias = c;
    return MatMul(node, a, b, options);
  }
  const auto widened = [&](OperandId x) { return Real(node, x).Widened(); };
  Real result = Times({node, MatMul(node, widened(a).id(), widened(b).id(), options)}, alpha);
  if (c) {
    const Real bias = Times(widened(*c), beta);
    const OperandType type = bias.is_float() ? bias.type() : result.type();
    result = {node, AddBias(node, result.As(type).id(), bias.As(type).id())};
  }
  return node.Convert(result.id(), node.Encoding(a));
}

// PACK makes sure that both axes have one size.
OperandId Diagonal(Emitter& to, OperandId x, int first_axis, int second_axis) {
  const Sizes shape = to.Shape(x);
  if (!to.status().ok()) return {};
  const Size& size = shape[first_axis];
  const Size& other = shape[second_axis];
  if (size.known() && other.known() && size.value != other.value) {
    return to.Fail(InvalidArgument("a diagonal needs axes of one size, got ", *size.value, " and ",
                                   *other.value));
  }
  Dimensions order = {first_axis, second_axis};
  Sizes result = {size};
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    if (axis == first_axis || axis == second_axis) continue;
    order.push_back(axis);
    result.push_back(shape[axis]);
  }
  const OperandId places = to.Apply(kPack, {/*axis=*/1, to.Iota(size), to.Iota(other)},
                                    Shaped(Int32Tensor({}), {size, 2}));
  return to.Apply(built_in::kGatherNd, {to.Transpose(x, order), places},
                  Shaped(to.Info(x), result));
}

namespace {

Result LowerMatMul(NodeLowering& node) { return MatMul(node, node.Input(0), node.Input(1)); }

Result LowerGemm(NodeLowering& node) {
  return Gemm(node, node.Input(0), node.Input(1),
              node.HasInput(2) ? std::optional(node.Input(2)) : std::nullopt);
}

constexpr OperatorRule kRules[] = {
    {"Gemm", LowerGemm, 2, 1, "alpha beta transA transB"},
    {"MatMul", LowerMatMul, 2},
};

}  // namespace

std::span<const OperatorRule> ProductRules() { return kRules; }

}  // namespace nnhal::onnx
