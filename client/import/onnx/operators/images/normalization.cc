// The norms of images. Floats of 16 bits are computed in float32, where their squares fit.
#include "client/import/onnx/operators/images/normalization.h"

#include <algorithm>
#include <utility>

#include "client/import/common/margins.h"
#include "client/import/common/windows.h"
#include "client/import/onnx/operators/images/family.h"
#include "client/import/onnx/operators/math/real.h"
#include "client/import/onnx/operators/math/reductions.h"

namespace nnhal::onnx {
namespace {

using enum OperationType;

Real Along(OperationType type, Real x, const Sizes& axes) {
  return {x.to(), Reduce(x.to(), type, x.id(), axes, /*keep_dims=*/true)};
}

// Input `i` has a number for each of `channels`, and is to broadcast along axis 1 of `x`.
Real PerChannel(NodeLowering& node, size_t i, const Size& channels, Real x) {
  const Sizes shape = Joined({channels}, Sizes(std::max(node.Rank(x.id()) - 2, 0), 1));
  return Real(node, node.Reshape(node.Input(i), shape)).As(x.type());
}

// In training it uses the statistics of its input, and moves the running ones toward them.
Result BatchNormalization(NodeLowering& node) {
  NNHAL_RETURN_IF_ERROR(ExpectFloats(node, 0));
  NNHAL_ASSIGN_OR_RETURN(const Sizes shape, node.InputShape(0, 1));
  const Real input = RealInput(node, 0);
  const Real x = input.Widened();
  const Size channels = shape.size() > 1 ? shape[1] : 1;
  const auto parameter = [&](size_t i) {
    return node.Flag("spatial", true) ? PerChannel(node, i, channels, x)
                                      : RealInput(node, i).As(x.type());
  };
  Real mean = parameter(3);
  Real variance = parameter(4);
  if (node.Flag("training_mode")) {
    const Sizes axes = Joined({0}, AxesBetween(kFirstSpatialAxis, std::ssize(shape)));
    const double momentum = node.Float("momentum", 0.9F);
    const auto update = [&](size_t output, Real& statistic, Real current) {
      const Real running = std::exchange(statistic, current) * momentum + current * (1 - momentum);
      const OperandType type = RealInput(node, output + 2).type();
      node.Yield(output, node.Reshape(running.As(type).id(), {channels}));
    };
    update(1, mean, Along(kMean, x, axes));
    const Real centered = x - mean;
    update(2, variance, Along(kMean, centered * centered, axes));
  }
  const Real factor = parameter(1) / Sqrt(variance + node.Float("epsilon", 1e-5F));
  const Real shift = parameter(2) - mean * factor;
  return (x * factor + shift).As(input.type()).id();
}

Result InstanceNormalization(NodeLowering& node) {
  NNHAL_RETURN_IF_ERROR(ExpectFloats(node, 0));
  NNHAL_ASSIGN_OR_RETURN(const Sizes shape, node.InputShape(0, 2));
  const Real input = RealInput(node, 0);
  const Real x(node,
               NormalizeGroups(node, input.Widened().id(), shape[1], node.Float("epsilon", 1e-5F)));
  const Real scaled = x * PerChannel(node, 1, shape[1], x);
  return (scaled + PerChannel(node, 2, shape[1], x)).As(input.type()).id();
}

// Before opset 21 it has a scale and a bias for each group, and then for each channel.
Result GroupNormalization(NodeLowering& node) {
  NNHAL_RETURN_IF_ERROR(ExpectFloats(node, 0));
  NNHAL_ASSIGN_OR_RETURN(const Sizes shape, node.InputShape(0, 2));
  const int64_t groups = node.Int("num_groups");
  if (groups < 1 || groups > kMaxDimension || shape[1].value.value_or(0) % groups != 0) {
    return InvalidArgument("num_groups must divide the channels, got ", groups);
  }
  const Real input = RealInput(node, 0);
  const bool is_double = node.Type("stash_type", Float32Tensor({})).type == spec::kTensorFloat64;
  const Real wide = is_double ? input.As(spec::kTensorFloat64) : input.Widened();
  const Real x(node, NormalizeGroups(node, wide.id(), groups, node.Float("epsilon", 1e-5F)));
  const auto parameter = [&](size_t i) {
    if (node.opset() >= 21) return PerChannel(node, i, shape[1], x);
    const OperandId group =
        node.Binary(kDiv, node.Iota(shape[1]), node.Vector({Length(node, shape[1]) / groups}));
    return Real(node, node.Gather(PerChannel(node, i, groups, x).id(), 0, group));
  };
  const Real scaled = x * parameter(1);
  return (scaled + parameter(2)).As(input.type()).id();
}

Result LocalResponseNormalization(NodeLowering& node) {
  NNHAL_RETURN_IF_ERROR(ExpectFloats(node, 0));
  NNHAL_ASSIGN_OR_RETURN(const int rank, node.InputRank(0, 2));
  const int64_t size = node.Int("size");
  if (size < 1 || size > kMaxDimension) {
    return InvalidArgument("size must be 1 to ", kMaxDimension, ", got ", size);
  }
  const double alpha = node.Float("alpha", 1e-4F) / static_cast<double>(size);
  const double beta = node.Float("beta", 0.75F);
  const double bias = node.Float("bias", 1);
  return MapInput(node, [&](Real x) -> Real {
    if (size % 2 == 1 && rank <= 4 && x.type() == spec::kF32) {
      return {node, node.Apply(kLocalResponseNormalization,
                               {x.id(), node.Parameter(size / 2), bias, alpha, beta, /*axis=*/1})};
    }
    const OperandId squares =
        importer::AddMargins(node, (x * x).id(), x.Like(0).id(), {{}, {(size - 1) / 2, size / 2}});
    const Real sums(node, importer::SlideAlong(node, kAdd, squares, 1, {size}));
    return x / Binary(kPow, bias + alpha * sums, beta);
  });
}

Result LpNormalization(NodeLowering& node) {
  NNHAL_RETURN_IF_ERROR(ExpectFloats(node, 0));
  NNHAL_ASSIGN_OR_RETURN(const int rank, node.InputRank(0));
  NNHAL_ASSIGN_OR_RETURN(const int axis, NodeLowering::Axis(node.Int("axis", -1), rank));
  const int64_t p = node.Int("p", 2);
  if (p != 1 && p != 2) return InvalidArgument("p must be 1 or 2, got ", p);
  return MapInput(node, [&](Real x) -> Real {
    if (p == 2) return {node, node.Apply(kL2Normalization, {x.id(), axis})};
    const Real norm = Along(kReduceSum, Abs(x), {axis});
    return x / Where(norm == 0, 1, norm);
  });
}

Result MeanVarianceNormalization(NodeLowering& node) {
  NNHAL_RETURN_IF_ERROR(ExpectFloats(node, 0));
  NNHAL_ASSIGN_OR_RETURN(const int rank, node.InputRank(0));
  NNHAL_ASSIGN_OR_RETURN(const Dimensions given,
                         NodeLowering::Axes(node.Ints("axes", Dimensions{0, 2, 3}), rank));
  const Sizes axes = given.empty() ? AxesBetween(0, rank) : Sizes(given.begin(), given.end());
  return MapInput(node, [&](Real x) {
    const Real centered = x - Along(kMean, x, axes);
    return centered /
           (Sqrt(Along(kMean, centered * centered, axes)) + node.Float("epsilon", 1e-9F));
  });
}

constexpr OperatorRule kRules[] = {
    {"BatchNormalization", BatchNormalization, 5, 0, "epsilon momentum spatial training_mode"},
    {"GroupNormalization", GroupNormalization, 3, 0, "epsilon num_groups stash_type"},
    {"InstanceNormalization", InstanceNormalization, 3, 0, "epsilon"},
    {"LRN", LocalResponseNormalization, 1, 0, "alpha beta bias size"},
    {"LpNormalization", LpNormalization, 1, 0, "axis p"},
    {"MeanVarianceNormalization", MeanVarianceNormalization, 1, 0, "axes epsilon"},
};

}  // namespace

OperandId NormalizeGroups(Emitter& to, OperandId x, const Size& groups, double epsilon) {
  const Sizes shape = to.Shape(x);
  if (!to.status().ok()) return {};
  const Length channels(to, groups == shape[1] ? Size(1) : Length(to, shape[1]) / groups);
  const Size count = channels * to.Product(shape, kFirstSpatialAxis, shape.size());
  const OperandId none = to.builder().Omitted(to.Encoding(x));
  const OperandId rows = to.Reshape(x, {shape[0], groups, count});
  return to.Reshape(to.Apply(built_in::kLayerNorm, {rows, none, none, epsilon}, to.Info(rows)),
                    shape);
}

std::span<const OperatorRule> ImageNormRules() { return kRules; }

}  // namespace nnhal::onnx
