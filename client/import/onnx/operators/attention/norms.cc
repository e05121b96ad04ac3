// Layer and RMS normalization, alone or after a sum.
#include "client/import/common/attention.h"
#include "client/import/onnx/operators/attention/cores.h"
#include "client/import/onnx/operators/attention/family.h"
#include "client/import/onnx/operators/images/normalization.h"

namespace nnhal::onnx {
namespace {

using enum OperationType;
using built_in::kLayerNorm;
using built_in::kRmsNorm;
using importer::Widened;

constexpr float kStandardEpsilon = 1e-5F;
constexpr float kMicrosoftEpsilon = 1e-12F;

// Whether `row` has an element for each column of `x`, unless the model is invalid.
bool IsRowOf(Emitter& to, OperandId row, OperandId x) {
  const Dimensions shape = to.Info(row).dimensions;
  return to.Info(row).type == to.Info(x).type && shape.size() == 1 && shape[0] > 1;
}

OperandId MeanFrom(Emitter& to, OperandId x, int axis) {
  Sizes kept = to.Shape(x);
  Sizes axes;
  for (int i = axis; i < std::ssize(kept); ++i) {
    axes.emplace_back(i);
    kept[i] = 1;
  }
  return to.Apply(kMean, {x, to.Vector(axes), /*keep_dims=*/1}, Shaped(to.Info(x), kept));
}

// The mean, if the norm has one, and the inverse of the deviation. Only training reads them.
void YieldStatistics(NodeLowering& node, OperandId x, int axis, const Norm& norm,
                     size_t deviation_output, const OperandInfo& encoding) {
  if (!node.WantsOutput(1) && !node.WantsOutput(deviation_output)) return;
  x = Widened(node, x);
  if (norm.type == kLayerNorm) {
    const OperandId mean = MeanFrom(node, x, axis);
    node.Yield(1, node.Convert(mean, encoding));
    x = node.Binary(kSub, x, mean);
  }
  const OperandId variance = MeanFrom(node, node.Binary(kMul, x, x), axis);
  const OperandId inverse = node.Apply(kRsqrt, {WithScalar(node, kAdd, variance, norm.epsilon)});
  node.Yield(deviation_output, node.Convert(inverse, encoding));
}

template <OperationType kType>
Result Normalization(NodeLowering& node) {
  NNHAL_ASSIGN_OR_RETURN(const int rank, node.InputRank(0, 1));
  NNHAL_ASSIGN_OR_RETURN(const int axis, node.Axis(node.Int("axis", -1), rank));
  for (size_t i = 1; i < node.input_count(); ++i) {
    NNHAL_RETURN_IF_ERROR(node.InputRank(i, 0, rank).status());
  }
  const Norm norm = {kType, node.Input(1), OptionalInput(node, 2),
                     node.Float("epsilon", kStandardEpsilon)};
  // The operations compute in float32 at least.
  const OperandInfo stash = node.Type("stash_type", Float32Tensor({}));
  OperandId x = node.Input(0);
  if (stash.type == spec::kTensorFloat64) x = node.Convert(x, stash);
  if (node.Info(x).type != node.Info(*norm.gains).type) x = Widened(node, x);
  YieldStatistics(node, x, axis, norm, kType == kLayerNorm ? 2 : 1, stash);
  return Normalize(node, x, axis, norm);
}

// The inputs are x, what skips the layer, gains, LAYER_NORM's biases, and a bias of x.
template <OperationType kType>
Result SkipNormalization(NodeLowering& node) {
  constexpr bool kHasBiases = kType == kLayerNorm;
  NNHAL_ASSIGN_OR_RETURN(const int rank, node.InputRank(0, 1));
  NNHAL_RETURN_IF_ERROR(node.InputRank(1, 1, rank).status());
  // The bias comes first, so that the product before may take it.
  const OperandId sum = PlusInput(node, PlusInput(node, node.Input(0), kHasBiases ? 4 : 3), 1);
  const Norm norm = {kType, node.Input(2), kHasBiases ? OptionalInput(node, 3) : std::nullopt,
                     node.Float("epsilon", kMicrosoftEpsilon)};
  YieldStatistics(node, sum, rank - 1, norm, 2, Float32Tensor({}));
  node.Yield(3, sum);
  return Normalize(node, sum, rank - 1, norm);
}

// The inputs are an image, gains and biases, and perhaps what skips the layer and a bias of the
// image. The former may have one value for each channel of each image.
Result GroupNorm(NodeLowering& node) {
  NNHAL_RETURN_IF_ERROR(node.InputRank(0, 4, 4).status());
  const bool is_last = node.Flag("channels_last", true);
  const auto by_channel = [&](size_t i) {
    if (node.Rank(node.Input(i)) == 4) return node.Input(i);
    const Sizes shape = node.Shape(node.Input(i));
    const Size images = shape.size() == 2 ? shape[0] : 1;
    const Size channels = shape.empty() ? 1 : shape.back();
    return node.Reshape(node.Input(i),
                        is_last ? Sizes{images, 1, 1, channels} : Sizes{images, channels, 1, 1});
  };
  OperandId x = node.Input(0);
  const OperandInfo type = node.Encoding(x);
  for (const size_t i : {4, 3}) {
    if (node.HasInput(i)) x = node.Binary(kAdd, x, by_channel(i));
  }
  node.Yield(1, x);
  if (is_last) x = node.Transpose(x, {0, 3, 1, 2});
  x = NormalizeGroups(node, Widened(node, x), node.Int("groups"),
                      node.Float("epsilon", kStandardEpsilon));
  if (is_last) x = node.Transpose(x, {0, 2, 3, 1});
  x = node.Binary(kMul, x, Widened(node, by_channel(1)));
  x = node.Binary(kAdd, x, Widened(node, by_channel(2)));
  const int64_t activation = node.Int("activation");
  if (activation != 0 && activation != 1) {
    return InvalidArgument("\"activation\" must be 0 or 1, got ", activation);
  }
  return node.Convert(activation == 1 ? node.Apply(built_in::kSilu, {x}) : x, type);
}

Result EmbedLayerNormalization(NodeLowering& node) {
  return EmbedAndNormalize(node, {.words = node.Input(2),
                                  .positions = node.Input(3),
                                  .segments = OptionalInput(node, 4).value_or(OperandId()),
                                  .gains = node.Input(5),
                                  .biases = node.Input(6),
                                  .position_ids = OptionalInput(node, 8)});
}

constexpr std::string_view kAttributes = "axis epsilon stash_type";
constexpr OperatorRule kRules[] = {
    {"LayerNormalization", Normalization<kLayerNorm>, 2, 1, kAttributes},
    {"RMSNormalization", Normalization<kRmsNorm>, 2, 0, kAttributes},
    {"SimplifiedLayerNormalization", Normalization<kRmsNorm>, 2, 0, kAttributes},
    {"com.microsoft.EmbedLayerNormalization", EmbedLayerNormalization, 1, 8,
     "epsilon mask_index_type"},
    {"com.microsoft.GroupNorm", GroupNorm, 3, 0, "activation channels_last epsilon groups"},
    {"com.microsoft.SkipGroupNorm", GroupNorm, 4, 1, "activation channels_last epsilon groups"},
    {"com.microsoft.SkipLayerNormalization", SkipNormalization<kLayerNorm>, 3, 2, "epsilon"},
    {"com.microsoft.SkipSimplifiedLayerNormalization", SkipNormalization<kRmsNorm>, 3, 1,
     "epsilon"},
};

}  // namespace

OperandId Normalize(Emitter& to, OperandId x, int axis, const Norm& norm) {
  const auto apply = [&](OperandId rows, std::optional<OperandId> gains,
                         std::optional<OperandId> biases) {
    const OperandId nothing = to.builder().Omitted(to.Encoding(rows));
    return to.Apply(norm.type,
                    {rows, gains.value_or(nothing), biases.value_or(nothing), norm.epsilon},
                    to.Info(rows));
  };
  const auto fits = [&](std::optional<OperandId> row) { return !row || IsRowOf(to, *row, x); };
  if (axis + 1 < to.Rank(x)) {
    const Sizes shape = to.Shape(x);
    Sizes flat(shape.begin(), shape.begin() + axis);
    flat.push_back(to.Product(shape, axis, shape.size()));
    x = to.Reshape(apply(to.Reshape(x, flat), {}, {}), shape);
  } else if (fits(norm.gains) && fits(norm.biases)) {
    return apply(x, norm.gains, norm.biases);
  } else {
    x = apply(x, {}, {});
  }
  if (norm.gains) x = to.Binary(kMul, to.Convert(x, to.Encoding(*norm.gains)), *norm.gains);
  return norm.biases ? to.Binary(kAdd, x, *norm.biases) : x;
}

Result EmbedAndNormalize(NodeLowering& node, const Embeddings& tables) {
  constexpr size_t kSegmentIds = 1;
  constexpr size_t kMask = 7;
  NNHAL_ASSIGN_OR_RETURN(const Sizes shape, node.InputShape(0, 2, 2));
  if (node.HasInput(kSegmentIds) != (tables.segments.index >= 0)) {
    return InvalidArgument("it needs both the ids and the embeddings of segments, or neither");
  }
  const OperandId places = tables.position_ids
                               ? node.Gather(tables.positions, 0, *tables.position_ids)
                               : node.Slice(tables.positions, 0, 0, shape[1]);
  OperandId sum = node.Binary(kAdd, node.Gather(tables.words, 0, node.Input(0)), places);
  if (node.HasInput(kSegmentIds)) {
    sum = node.Binary(kAdd, sum, node.Gather(tables.segments, 0, node.Input(kSegmentIds)));
  }
  if (node.Rank(sum) != 3) return InvalidArgument("the ids and the embeddings must have rank 2");
  node.Yield(2, sum);
  if (node.WantsOutput(1) && node.HasInput(kMask)) {
    const OperandId words =
        node.Convert(WithScalar(node, kEqual, node.Input(kMask), 1), {spec::kI32});
    node.Yield(1, node.Apply(kReduceSum, {words, node.Vector({1}), /*keep_dims=*/false},
                             Shaped({spec::kI32}, {shape[0]})));
  } else if (node.WantsOutput(1)) {
    node.Yield(1, node.BroadcastTo(node.IntegerConstant({spec::kI32}, {0}), {shape[0]}));
  }
  return Normalize(
      node, sum, 2,
      {kLayerNorm, tables.gains, tables.biases, node.Float("epsilon", kMicrosoftEpsilon)});
}

std::span<const OperatorRule> NormRules() { return kRules; }

}  // namespace nnhal::onnx
