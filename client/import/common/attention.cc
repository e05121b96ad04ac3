#include "client/import/common/attention.h"

#include <cmath>
#include <limits>

#include "hal/operations/built_in_types.h"
#include "hal/operations/spec.h"

namespace nnhal::importer {
namespace {

using enum OperationType;

constexpr int kTokenAxis = 2;
constexpr int kLastAxis = 3;

// With zeros in its place if it has another rank.
Sizes ShapeOfHeads(Emitter& to, OperandId x) {
  Sizes shape = to.Shape(x);
  if (shape.size() == 4) return shape;
  to.Fail(InvalidArgument("queries, keys and values must have rank 4, got ", shape.size()));
  return Sizes(4, 0);
}

// The form that ATTENTION takes: keys and values for each head, and a scale that is above 0.
struct Factors {
  Factors(Emitter& to, const Attention& attention) : queries(attention.queries) {
    const Sizes shape = ShapeOfHeads(to, queries);
    keys = RepeatHeads(to, attention.keys, shape[1]);
    values = RepeatHeads(to, attention.values, shape[1]);
    scores = {shape[0], shape[1], shape[2], ShapeOfHeads(to, attention.keys)[kTokenAxis]};
    output = {shape[0], shape[1], shape[2], ShapeOfHeads(to, attention.values)[kLastAxis]};

    const Size& depth = shape[kLastAxis];
    if (attention.scale || depth.known()) {
      scale = attention.scale.value_or(1 / std::sqrt(depth.value.value_or(1)));
      if (scale > 0 && std::isnormal(static_cast<float>(scale))) return;
      queries = WithScalar(to, kMul, queries, scale);
    } else {
      const OperandId real_depth = to.Convert(depth.operand, to.Encoding(queries));
      queries = to.Binary(kDiv, queries, to.Apply(kSqrt, {real_depth}));
    }
    scale = 1;
  }

  OperandId queries;
  OperandId keys;
  OperandId values;
  double scale = 1;
  Sizes scores;  // The shapes of both products.
  Sizes output;
};

OperandId Product(Emitter& to, OperandId a, OperandId b, bool transposes_b, const Sizes& shape) {
  return to.Apply(built_in::General(kBatchMatmul), {a, Widened(to, b), false, transposes_b},
                  Shaped(to.Info(a), shape));
}

OperandId Weigh(Emitter& to, OperandId scores, const Sizes& shape, const Attention& attention) {
  if (attention.sinks) {
    const OperandId sinks = to.BroadcastTo(to.Reshape(Widened(to, *attention.sinks), {-1, 1, 1}),
                                           {shape[0], shape[1], shape[2], 1});
    scores = to.Concatenate({scores, sinks}, kLastAxis, to.Encoding(scores));
  }
  OperandId weights = to.Apply(kSoftmax, {scores, /*beta=*/1.0});
  if (attention.zeroes_masked_rows) {
    const OperandId is_out =
        WithScalar(to, kEqual, scores, -std::numeric_limits<double>::infinity());
    const OperandId all_out =
        to.Apply(kReduceAll, {is_out, to.Vector({kLastAxis}), /*keep_dims=*/true},
                 Shaped({spec::kB8}, {shape[0], shape[1], shape[2], 1}));
    weights = to.Select(all_out, to.Scalar(weights, 0), weights);
  }
  return attention.sinks ? to.Slice(weights, kLastAxis, 0, shape[kLastAxis]) : weights;
}

}  // namespace

OperandId Attend(Emitter& to, const Attention& attention) {
  if (attention.cap != 0 || attention.sinks || to.IsEmpty(attention.keys)) {
    return AttendInSteps(to, attention).output;
  }
  const Factors x(to, attention);
  const OperandInfo encoding = to.Encoding(x.queries);
  const OperandId mask = attention.mask ? *attention.mask : to.builder().Omitted(encoding);
  return to.Apply(built_in::kAttention,
                  {x.queries, x.keys, x.values, mask, x.scale, attention.zeroes_masked_rows},
                  Shaped(encoding, x.output));
}

AttentionSteps AttendInSteps(Emitter& to, const Attention& attention) {
  const Factors x(to, attention);
  const double cap = attention.cap;
  const OperandId products =
      Product(to, Widened(to, x.queries), x.keys, /*transposes_b=*/true, x.scores);
  const OperandId scaled = WithScalar(to, kMul, products, x.scale);
  OperandId capped = scaled;
  if (cap != 0) {
    capped = to.Apply(kTanh, {WithScalar(to, kMul, products, x.scale / cap)});
    capped = WithScalar(to, kMul, capped, cap);
  }
  const OperandId masked =
      attention.mask ? to.Binary(kAdd, capped, Widened(to, *attention.mask)) : capped;
  const OperandId weights = Weigh(to, masked, x.scores, attention);
  const OperandId output = Product(to, weights, x.values, /*transposes_b=*/false, x.output);
  const auto narrowed = [&](OperandId y) { return to.Convert(y, to.Encoding(x.queries)); };
  return {narrowed(scaled), narrowed(capped), narrowed(masked), narrowed(weights),
          narrowed(output)};
}

OperandId RepeatHeads(Emitter& to, OperandId x, const Size& heads) {
  const Sizes shape = ShapeOfHeads(to, x);
  const Size& own = shape[1];
  if (own == heads) return x;
  if (own.value && heads.value && (*own.value == 0 || *heads.value % *own.value != 0)) {
    return to.Fail(InvalidArgument(*heads.value, " heads cannot share ", *own.value, " equally"));
  }
  const Size copies = to.Combine(kDiv, heads, own);
  const OperandId apart = to.Reshape(x, {shape[0], own, 1, shape[2], shape[3]});
  const OperandId repeated =
      to.Apply(kTile, {apart, to.Vector({1, 1, copies, 1, 1})},
               Shaped(to.Info(x), {shape[0], own, copies, shape[2], shape[3]}));
  return to.Reshape(repeated, {shape[0], heads, shape[2], shape[3]});
}

OperandId Widened(Emitter& to, OperandId x) {
  const OperandType type = to.Info(x).type;
  return type == spec::kF16 || type == spec::kTensorBfloat16 ? to.Convert(x, {spec::kF32}) : x;
}

}  // namespace nnhal::importer
