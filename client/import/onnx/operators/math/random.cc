// The operators that draw random numbers. A model has no state, so a node with a seed draws the
// same numbers each time that it runs. Any other draws new ones.
#include "hal/operations/general/random.h"

#include <bit>

#include "client/import/onnx/operators/math/family.h"
#include "client/import/onnx/operators/math/real.h"

namespace nnhal::onnx {
namespace {

using enum OperationType;

// Only Dropout's is an integer.
using Seed = std::optional<int64_t>;

Seed RealSeed(NodeLowering& node) {
  return node.Has("seed") ? Seed(std::bit_cast<int32_t>(node.Float("seed"))) : std::nullopt;
}

Real Draw(Emitter& to, OperationType distribution, const Sizes& shape, OperandType type,
          Seed seed) {
  const OperandId state = seed ? to.IntegerConstant({spec::kTensorUint64, {3}}, {*seed, 0, 0})
                               : to.builder().Omitted({spec::kTensorUint64});
  return {to, to.Apply(distribution, {to.Vector(shape), state, RandomGenerator::kPhilox},
                       Shaped({type}, shape))};
}

// A node without an input has its shape in an attribute.
Result DrawScaled(NodeLowering& node, OperationType distribution, double scale, double offset) {
  const bool is_like = node.HasInput(0);
  NNHAL_ASSIGN_OR_RETURN(const Sizes shape, is_like ? node.InputShape(0) : node.List("shape", 0));
  const OperandType type =
      node.Type("dtype", is_like ? node.Encoding(node.Input(0)) : Float32Tensor({})).type;
  const Real x = Draw(node, distribution, shape, type, RealSeed(node));
  return (scale == 1 && offset == 0 ? x : (x.Widened() * scale + offset).As(type)).id();
}

Result Normal(NodeLowering& node) {
  return DrawScaled(node, built_in::kRandomNormal, node.Float("scale", 1), node.Float("mean", 0));
}

Result Uniform(NodeLowering& node) {
  const double low = node.Float("low", 0);
  return DrawScaled(node, built_in::kRandomUniform, node.Float("high", 1) - low, low);
}

Result Bernoulli(NodeLowering& node) {
  NNHAL_ASSIGN_OR_RETURN(const Sizes shape, node.InputShape(0));
  const Real chance = RealInput(node, 0).Widened();
  const Real hits =
      Draw(node, built_in::kRandomUniform, shape, chance.type(), RealSeed(node)) < chance;
  return node.Convert(hits.id(), node.Type("dtype", node.Encoding(node.Input(0))));
}

// To NNAPI, two seeds of 0 are none.
Result Multinomial(NodeLowering& node) {
  NNHAL_ASSIGN_OR_RETURN(const Sizes shape, node.InputShape(0, 2, 2));
  const OperandInfo result = node.Type("dtype", Int32Tensor({}));
  if (!IsIndex(result.type)) return InvalidArgument("dtype must be int32 or int64");
  const Seed seed = RealSeed(node);
  const int64_t samples = node.Int("sample_size", 1);
  const OperandId classes =
      node.Apply(kRandomMultinomial,
                 {RealInput(node, 0).As(spec::kF32).id(), node.Parameter(samples),
                  node.Vector({seed ? 1 : 0, seed.value_or(0)})},
                 Shaped(Int32Tensor({}), {shape[0], samples}));
  return node.Convert(classes, result);
}

// The mask has the data's type before opset 10.
Result Dropout(NodeLowering& node) {
  const Real data = RealInput(node, 0);
  if (!node.HasInput(2) || node.Integers(node.Input(2)) == std::vector<int64_t>{0}) {
    if (node.WantsOutput(1)) {
      const OperandId one = node.Constant({node.opset() < 10 ? data.type() : spec::kB8}, {1});
      node.Yield(1, node.BroadcastTo(one, node.Shape(data.id())));
    }
    return data.id();
  }
  const Real x = data.Widened();
  const auto scalar = [&](size_t i) { return Real(node, node.Reshape(node.Input(i), {})); };
  const Real ratio = Where(scalar(2), node.HasInput(1) ? scalar(1).As(x.type()) : x.Like(0.5), 0);
  const Seed seed = node.Has("seed") ? Seed(node.Int("seed")) : std::nullopt;
  const Real kept =
      Draw(node, built_in::kRandomUniform, node.Shape(x.id()), x.type(), seed) >= ratio;
  node.Yield(1, kept.id());
  return (x * Where(kept, 1 / (1 - ratio), 0)).As(data.type()).id();
}

constexpr OperatorRule kRules[] = {
    {"Bernoulli", Bernoulli, 1, 0, "dtype seed"},
    {"Dropout", Dropout, 1, 2, "ratio seed"},
    {"Multinomial", Multinomial, 1, 0, "dtype sample_size seed"},
    {"RandomNormal", Normal, 0, 0, "dtype mean scale seed shape"},
    {"RandomNormalLike", Normal, 1, 0, "dtype mean scale seed"},
    {"RandomUniform", Uniform, 0, 0, "dtype high low seed shape"},
    {"RandomUniformLike", Uniform, 1, 0, "dtype high low seed"},
};

}  // namespace

std::span<const OperatorRule> RandomRules() { return kRules; }

}  // namespace nnhal::onnx
