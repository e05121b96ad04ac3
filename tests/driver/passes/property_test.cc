// The passes keep the results of seeded random graphs. Those are made of the patterns that the
// passes look for, with random faults that must keep a pattern from matching, or else be harmless.

#include <gtest/gtest.h>

#include <algorithm>
#include <map>
#include <numeric>
#include <random>

#include "client/model_builder.h"
#include "driver/analysis/analysis.h"
#include "driver/compile/lowering.h"
#include "hal/limits.h"
#include "hal/operations/built_in_types.h"
#include "tests/driver/passes/fixture.h"
#include "vendor/reference/reference_backend.h"

namespace nnhal::driver {
namespace {

using enum OperationType;

// Every value is [2, 4, 4, 4], so that any can stand in for another, and a wrong axis still fits.
class RandomModel {
 public:
  explicit RandomModel(uint32_t seed) : random_(seed) {}

  ValidatedModel Build() && {
    values_ = {builder_.Input(Float32Tensor({2, 4, 4, 4})),
               builder_.Input(Float32Tensor({2, 4, 4, 4}))};
    using Motif = OperandId (RandomModel::*)(OperandId);
    constexpr Motif kMotifs[] = {&RandomModel::Norm,      &RandomModel::Attention,
                                 &RandomModel::Rotary,    &RandomModel::Gate,
                                 &RandomModel::Layer,     &RandomModel::Layer,
                                 &RandomModel::Movement,  &RandomModel::Arithmetic,
                                 &RandomModel::Quantized, &RandomModel::Projections};
    for (int i = 0; i < 6; ++i) {
      values_.push_back(
          (this->*kMotifs[Below(std::size(kMotifs))])(Chance(0.7) ? values_.back() : Pick()));
    }
    builder_.Output(values_.back());
    for (const OperandId value : intermediates_) {
      if (value.index != values_.back().index && Chance(0.03)) builder_.Output(value);
    }
    return builder_.Build().value();
  }

 private:
  bool Chance(double probability) { return std::bernoulli_distribution(probability)(random_); }
  int32_t Below(size_t count) { return static_cast<int32_t>(random_() % count); }
  OperandId Pick() { return values_[Below(values_.size())]; }
  OperandId Mostly(OperandId x) { return Chance(0.9) ? x : Pick(); }
  int32_t MostlyLast() { return Chance(0.85) ? 3 : 1 + Below(2); }

  OperandId Constant(const Dimensions& shape) {
    std::vector<float> values(ElementCount(shape));
    for (float& value : values) value = std::uniform_real_distribution(-0.5F, 0.5F)(random_);
    return builder_.Constant(Float32Tensor(shape), values);
  }
  OperandId Scalar(float value) { return builder_.Constant<float>(Float32Tensor({1}), {value}); }
  OperandId Broadcastable() {
    const Dimensions shapes[] = {{4}, {4}, {4}, {4, 1}, {4, 1, 1}, {1}, {2, 4, 4, 4}, {1, 1, 1, 4}};
    return Constant(shapes[Below(std::size(shapes))]);
  }

  OperandId Apply(OperationType type, const std::vector<OperandOrScalar>& inputs,
                  std::optional<OperandInfo> output = std::nullopt) {
    return intermediates_.emplace_back(builder_.Apply(type, inputs, std::move(output)));
  }
  OperandId Binary(OperationType type, OperandId a, OperandId b) {
    if ((type == kAdd || type == kMul) && Chance(0.5)) std::swap(a, b);
    return Apply(type,
                 {a, b, type != kDiv && Chance(0.03) ? Activation::kRelu : Activation::kNone});
  }
  OperandId Reshape(OperandId x, const std::vector<int32_t>& shape) {
    return Apply(kReshape, {x, builder_.Ints(shape)});
  }

  OperandId Mean(OperandId x) {
    if (Chance(0.5)) return Apply(kMean, {x, builder_.Ints({MostlyLast()}), 1});
    const OperandId flat = Apply(kMean, {x, builder_.Ints({MostlyLast()}), 0});
    return Reshape(flat, Chance(0.9) ? std::vector{2, 4, 4, 1} : std::vector{2, 4, 1, 4});
  }

  OperandId Norm(OperandId x) {
    const OperandId mean = Mean(x);
    const OperandId centered = Chance(0.7) ? Binary(kSub, Mostly(x), mean) : x;
    const OperandId padded = Binary(kAdd, Mean(Binary(kMul, centered, centered)), Scalar(0.1F));
    const OperandId r = Apply(kRsqrt, {padded});
    OperandId y;
    if (const int32_t form = Below(4); form == 0) {
      y = Binary(kMul, Mostly(centered), r);
    } else if (form == 1) {
      y = Binary(kDiv, centered, Apply(kSqrt, {padded}));
    } else if (form == 2) {
      const OperandId scaled = Binary(kMul, Mostly(x), r);
      y = Binary(kSub, scaled, Binary(kMul, mean, r));
    } else {
      const OperandId s = Binary(kMul, r, Broadcastable());
      const OperandId product = Binary(kMul, mean, s);
      const OperandId shift = Binary(kSub, Broadcastable(), product);
      y = Binary(kAdd, Binary(kMul, x, s), shift);
    }
    for (int32_t more = Below(3); more > 0; --more) {
      const OperationType type = Chance(0.5) ? kMul : kAdd;
      y = Binary(type, y, Broadcastable());
    }
    return y;
  }

  OperandId Attention(OperandId x) {
    if (Chance(0.3)) x = Binary(kMul, x, Scalar(Chance(0.8) ? 0.5F : -0.5F));
    OperandId scores = Apply(kBatchMatmul, {x, Pick(), Chance(0.1), Chance(0.5)});
    if (Chance(0.5)) scores = Binary(kMul, scores, Scalar(Chance(0.8) ? 0.3F : -0.3F));
    if (Chance(0.5)) scores = Binary(kAdd, scores, Broadcastable());
    OperandId weights = Apply(kSoftmax, {scores, Chance(0.8) ? 1.0 : 0.5, MostlyLast()});
    if (Chance(0.5)) return Apply(kBatchMatmul, {weights, Pick(), Chance(0.1), Chance(0.5)});
    weights = Reshape(weights, {8, 4, 4});
    return Reshape(Apply(kBatchMatmul, {weights, Reshape(Pick(), {8, 4, 4}), false, false}),
                   {2, 4, 4, 4});
  }

  OperandId Projections(OperandId x) {
    const OperandId shared = Constant({16, 16});
    const auto project = [&] {
      const OperandId rows = Apply(
          kFullyConnected, {Mostly(x), Chance(0.8) ? Constant({16, 16}) : shared, Constant({16}),
                            Chance(0.9) ? Activation::kNone : Activation::kRelu});
      const OperandId heads = Reshape(rows, {2, 4, 4, 4});
      return Chance(0.8) ? Apply(kTranspose, {heads, builder_.Ints({0, 2, 1, 3})}) : heads;
    };
    const OperandId first = project();
    const OperandId difference = Binary(kSub, first, project());
    return Binary(kAdd, difference, project());
  }

  OperandId Rotary(OperandId x) {
    const auto half = [&](int32_t begin) {
      return Apply(kSlice, {Mostly(x), builder_.Ints({0, 0, 0, Chance(0.9) ? begin : 1}),
                            builder_.Ints({2, 4, 4, 2})});
    };
    const OperandId rotated = Apply(kConcatenation, {Apply(kNeg, {half(2)}), half(0), 3});
    const OperandId across = Binary(kMul, rotated, Broadcastable());
    return Binary(kAdd, Binary(kMul, x, Broadcastable()), across);
  }

  OperandId Gate(OperandId x) {
    if (Chance(0.5)) return Binary(kMul, x, Apply(kLogistic, {Mostly(x)}));
    const OperandId erf = Apply(built_in::kErf, {Binary(kMul, Mostly(x), Scalar(0.70710678F))});
    const OperandId gate = Binary(kAdd, erf, Scalar(1));
    return Binary(kMul, Binary(kMul, x, Scalar(0.5)), gate);
  }

  OperandId Layer(OperandId x) {
    const bool nchw = Chance(0.7);
    const int32_t own = Chance(0.5) ? 1 : 0;
    if (own == 0)
      x = Apply(kPad, {x, builder_.Constant<int32_t>(Int32Tensor({4, 2}),
                                                     nchw ? std::vector{0, 0, 0, 0, 1, 1, 2, 0}
                                                          : std::vector{0, 0, 1, 1, 2, 0, 0, 0})});
    if (const int32_t kind = Below(4); kind < 2) {
      return Apply(kind == 0 ? kMaxPool2d : kAveragePool2d,
                   {x, own, own, own, own, 1, 1, 3, 3, Activation::kNone, nchw});
    }
    return Apply(kConv2d, {x, Constant({4, 3, 3, 4}), Constant({4}), own, own, own, own, 1, 1,
                           Activation::kNone, nchw});
  }

  OperandId Movement(OperandId x) {
    std::vector<int32_t> order = {0, 1, 2, 3};
    std::shuffle(order.begin() + 1, order.end(), random_);
    switch (Below(5)) {
      case 0:
        return Apply(kTranspose, {x, builder_.Ints(order)});
      case 1:
        return Reshape(Apply(kTanh, {Reshape(x, {8, 16})}), {2, 4, 4, 4});
      case 2:
        return Apply(kChannelShuffle, {x, 2, order[1]});
      case 3:
        return Apply(kReverse, {x, builder_.Ints({order[1]})});
      default:
        return Apply(kSlice, {Apply(kConcatenation, {x, Pick(), order[1]}),
                              builder_.Ints({0, order[1] == 1 ? 3 : 0, order[1] == 2 ? 2 : 0, 0}),
                              builder_.Ints({2, 4, 4, 4})});
    }
  }

  OperandId Arithmetic(OperandId x) {
    const OperandId product = Binary(kMul, x, Broadcastable());
    const OperandId sum = Binary(kAdd, product, Chance(0.5) ? Broadcastable() : Pick());
    return Chance(0.5) ? Apply(kRelu6, {sum}) : sum;
  }

  // It starts from an input, since rounding would magnify an earlier difference in the last bits.
  OperandId Quantized(OperandId x) {
    const OperandId real = Apply(
        kDequantize, {Apply(kQuantize, {values_[0]}, Int8Tensor({}, 0.02F, 3))}, Float32Tensor({}));
    const OperandId bytes =
        Chance(0.5) ? Apply(kQuantize, {Apply(kSin, {real})}, Int8Tensor({}, 0.01F, 0))
                    : Apply(kQuantize, {Apply(kTranspose, {real, builder_.Ints({0, 2, 1, 3})})},
                            Int8Tensor({}, 0.02F, 3));
    return Binary(kAdd, x, Apply(kDequantize, {bytes}, Float32Tensor({})));
  }

  std::mt19937 random_;
  ModelBuilder builder_;
  std::vector<OperandId> values_;
  std::vector<OperandId> intermediates_;
};

Graph Lowered(const ValidatedModel& model, const std::shared_ptr<Backend>& backend) {
  const ModelFacts facts = AnalyzeModel(model, *backend, backend, {}).value();
  std::vector<int32_t> operations(model->main.operations.size());
  std::iota(operations.begin(), operations.end(), 0);
  std::vector<LoweringInput> inputs;
  for (const int32_t operand : model->main.inputs) {
    inputs.push_back({.operand = operand, .dimensions = model->main.operands[operand].dimensions});
  }
  return Lower(*facts.main, operations, inputs, model->main.outputs).value();
}

TEST(PassesPropertyTest, RandomGraphsKeepTheirResults) {
  const std::shared_ptr<Backend> reference = reference::CreateBackend();
  const EagerBackend eager;
  std::map<Op, int> made;
  int joined = 0;
  for (uint32_t seed = 0; seed < 1500 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    const Graph original = Lowered(RandomModel(seed).Build(), reference);
    Graph optimized = original;
    Optimize(optimized, {eager, reference.get(), seed % 2 == 0 ? kMaxFoldedBytes : 0});
    ExpectSameResults(original, optimized, 2e-3);
    ExpectSameResults(original, Rewritten(Decompose, optimized, IsSimple), 2e-3);
    for (const Node& node : optimized.nodes) {
      ++made[node.op];
      if (node.op == Op::kMatMul && optimized.tensors[node.outputs[0]].dimensions.back() > 16)
        ++joined;
    }
  }
  EXPECT_GT(joined, 20);
  using enum Op;
  for (const Op op :
       {kLayerNorm, kRmsNorm, kAttention, kRotary, kGelu, kSilu, kMultiplyAdd, kTable}) {
    EXPECT_GT(made[op], 20) << op;
  }
}

}  // namespace
}  // namespace nnhal::driver
