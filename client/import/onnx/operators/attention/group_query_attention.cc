// GroupQueryAttention of com.microsoft. Each batch says how many tokens it has after this step, and
// the new ones are the last of those. So a past that grows and a buffer of full length are one
// case: the past is padded to the total length, if it is shorter, and the tokens are written in.
#include "client/import/common/attention.h"
#include "client/import/common/control_flow.h"
#include "client/import/common/margins.h"
#include "client/import/onnx/operators/attention/family.h"
#include "client/import/onnx/operators/attention/heads.h"
#include "client/import/onnx/operators/attention/mask.h"
#include "client/import/onnx/operators/attention/rotary.h"
#include "client/import/onnx/operators/math/real.h"

namespace nnhal::onnx {
namespace {

using enum OperationType;

enum Input : size_t {
  kQueries,
  kKeys,
  kValues,
  kPastKeys,
  kPastValues,
  kLastPositions,
  kTotalLength,
  kCosines,
  kSines,
  kPositions,
  kBias,
  kSinks,
  kKeyScale,
  kValueScale,
  kQueryGains,
  kKeyGains,
  kQueryCounts,
  kInputCount,
};
enum Output : size_t { kPresentKeys = 1, kPresentValues, kScores };

absl::StatusOr<importer::Attention> Unpack(NodeLowering& node) {
  NNHAL_ASSIGN_OR_RETURN(const int64_t heads, HeadCount(node, "num_heads"));
  NNHAL_ASSIGN_OR_RETURN(const int64_t shared, HeadCount(node, "kv_num_heads"));
  if (node.HasInput(kKeys) || node.HasInput(kValues)) {
    return importer::Attention{SplitHeads(node, node.Input(kQueries), heads),
                               SplitHeads(node, node.Input(kKeys), shared),
                               SplitHeads(node, node.Input(kValues), shared)};
  }
  const OperandId all = SplitHeads(node, node.Input(kQueries), heads + 2 * shared);
  return importer::Attention{node.Slice(all, 1, 0, heads), node.Slice(all, 1, heads, shared),
                             node.Slice(all, 1, heads + shared, shared)};
}

void NormalizeHeads(NodeLowering& node, importer::Attention& attention) {
  const auto normalize = [&](OperandId& x, size_t gains, std::string_view own_epsilon) {
    const float epsilon = node.Float(own_epsilon, node.Float("qk_norm_epsilon", 1e-6F));
    x = Normalize(node, x, kDepthAxis, {built_in::kRmsNorm, node.Input(gains), {}, epsilon});
  };
  normalize(attention.queries, kQueryGains, "q_norm_epsilon");
  normalize(attention.keys, kKeyGains, "k_norm_epsilon");
}

// The node's own positions. A first prompt only takes the first of them, and counts on from there.
OperandId GivenPositions(NodeLowering& node, const Size& tokens, const Size& total) {
  const OperandId given = node.Input(kPositions);
  if (node.HasInput(kQueryCounts)) return given;
  const OperandId first = node.Slice(node.Reshape(given, {1, -1}), 1, 0, 1);
  const OperandId counted = node.Binary(kAdd, first, node.Iota(tokens, node.Info(given).type));
  const OperandId is_prompt =
      node.Binary(kEqual, node.Vector({tokens}, spec::kI64), node.Vector({total}, spec::kI64));
  return node.Select(is_prompt, counted, given);
}

// `positions` are [batches, tokens].
void RotateHeads(NodeLowering& node, OperandId positions, importer::Attention& attention) {
  const Size width = node.Combine(kMul, SizeOf(node, node.Input(kCosines), 1), 2);
  const auto look_up = [&](OperandId at) {
    return LookUpRotation(node, node.Input(kCosines), node.Input(kSines), at,
                          node.Flag("rotary_interleaved"));
  };
  const Size tokens = SizeOf(node, attention.queries, kTokenAxis);
  Rotation rotation = look_up(positions);
  attention.queries = Rotate(node, attention.queries, width, rotation);
  // A layer that reads the cache of another brings no keys.
  if (const Size keys = SizeOf(node, attention.keys, kTokenAxis);
      keys != tokens && node.HasInput(kKeys)) {
    rotation = look_up(node.Slice(positions, 1, 0, keys));
  }
  attention.keys = Rotate(node, attention.keys, width, rotation);
}

// For each batch. A first prompt may be padded at its end, and then has fewer tokens than places.
OperandId CountPastTokens(NodeLowering& node, OperandId lengths, const Size& tokens,
                          const Size& total) {
  const Real length(node, lengths);
  const auto number = [&](const Size& size) { return Real(node, node.Vector({size})); };
  const Real added = node.HasInput(kQueryCounts) ? RealInput(node, kQueryCounts) : number(tokens);
  const Real past = Max(length - added, 0);
  const Size room = node.HasInput(kPastKeys) ? SizeOf(node, node.Input(kPastKeys), kTokenAxis) : 0;
  Real fits = Binary(kLogicalAnd, Binary(kLogicalAnd, length > 0, length <= number(total)),
                     past <= number(room));
  if (node.HasInput(kQueryCounts)) {  // The padding after each batch's tokens is written too.
    const Size last = node.Combine(kSub, node.Combine(kMaximum, room, total), tokens);
    fits = Binary(kLogicalAnd, fits, past <= number(last));
  }
  const OperandId all_fit =
      node.Apply(kReduceAll, {fits.id(), node.Vector({0}), /*keep_dims=*/true}, BoolTensor({1}));
  return Require(node, past.id(), all_fit,
                 "\"seqlens_k\" does not suit the total length and the past");
}

// Yields the next caches, and gives attention the part of them that is in use.
void Remember(NodeLowering& node, OperandId starts, const Size& total,
              importer::Attention& attention) {
  const Sizes shape = node.Shape(attention.keys);
  if (!node.status().ok()) return;
  // Only UPDATE_SLICE can work in place, and it has one start for all batches.
  const bool has_one_start = shape[0].Is(1);
  const OperandId places = has_one_start
                               ? node.Vector({0, 0, node.Reshape(starts, {1}), 0})
                               : TokenCoordinates(node, shape, Count(node, shape[0], 0),
                                                  QueryPositions(node, starts, shape[kTokenAxis]));
  for (const size_t i : {0, 1}) {
    OperandId& x = i == 0 ? attention.keys : attention.values;
    const bool has_past = node.HasInput(kPastKeys + i);
    OperandId cache = has_past ? node.Input(kPastKeys + i) : x;
    const Size lack = node.Combine(kSub, total, SizeOf(node, cache, kTokenAxis));
    cache = AddMargins(node, cache, node.Scalar(cache, 0),
                       {{}, {}, {.after = node.Combine(kMaximum, lack, 0)}});
    if (has_past) {
      cache = has_one_start ? node.Apply(built_in::kUpdateSlice, {cache, x, places})
                            : node.Apply(built_in::kScatterNd, {places, x, cache, /*reduction=*/0},
                                         node.Info(cache));
    }
    node.Yield(kPresentKeys + i, cache);
    x = node.Slice(cache, kTokenAxis, 0, total);
  }
}

absl::Status CheckOptions(NodeLowering& node) {
  NNHAL_RETURN_IF_ERROR(ExpectDefault(node, "sliding_window_cache", 0));
  node.Choice("k_quant_type", {"NONE"});
  node.Choice("v_quant_type", {"NONE"});
  if (node.HasInput(kKeyScale) || node.HasInput(kValueScale)) {
    return Unsupported("a quantized cache is not supported");
  }
  if (node.HasInput(kPastKeys) != node.HasInput(kPastValues)) {
    return InvalidArgument("it needs the past of both the keys and the values, or of neither");
  }
  if (const int64_t window = node.Int("local_window_size", -1); window < 1 && window != -1) {
    return InvalidArgument("\"local_window_size\" must be -1 or above 0, got ", window);
  }
  if (const int64_t which = node.Int("qk_output", 0);
      node.WantsOutput(kScores) && which != 1 && which != 2) {
    return InvalidArgument("with output 3, \"qk_output\" must be 1 or 2, got ", which);
  }
  return node.status();
}

Result GroupQueryAttention(NodeLowering& node) {
  NNHAL_RETURN_IF_ERROR(CheckOptions(node));
  NNHAL_ASSIGN_OR_RETURN(const Sizes shape, node.InputShape(kQueries, 3, 3));
  NNHAL_ASSIGN_OR_RETURN(importer::Attention attention, Unpack(node));
  const Size& tokens = shape[1];
  const Size total = InputLength(node, kTotalLength);

  const OperandId lengths =
      WithScalar(node, kAdd, node.Reshape(node.Input(kLastPositions), {-1}), 1);
  const OperandId starts = CountPastTokens(node, lengths, tokens, total);
  const OperandId positions = QueryPositions(node, starts, tokens);

  if (node.HasInput(kQueryGains) || node.HasInput(kKeyGains)) NormalizeHeads(node, attention);
  if (node.Flag("do_rotary")) {
    RotateHeads(node,
                node.HasInput(kPositions) ? GivenPositions(node, tokens, total)
                                          : node.Reshape(positions, {shape[0], tokens}),
                attention);
  }
  Remember(node, starts, total, attention);

  const OperandInfo type = node.Encoding(attention.queries);
  const int64_t window = node.Int("local_window_size", -1);
  Mask mask(node, type, total);
  mask.Keep(mask.Keys(kLess, ByBatch(node, lengths)));
  mask.KeepWindow(positions, window > 0 ? window - 1 : -1, node.Flag("causal", true) ? 0 : -1);
  if (node.HasInput(kBias)) mask.Add(node.Input(kBias));
  attention.mask = mask.Finish();
  attention.zeroes_masked_rows = window > 0 || node.HasInput(kBias);
  if (const float scale = node.Float("scale", 0); scale != 0) attention.scale = scale;
  attention.cap = node.Float("softcap", 0);
  attention.sinks = OptionalInput(node, kSinks);
  if (!attention.sinks && node.Int("smooth_softmax", -1) == 1)
    attention.sinks = node.Constant(type, {0});

  if (!node.WantsOutput(kScores)) return MergeHeads(node, Attend(node, attention));
  const importer::AttentionSteps steps = AttendInSteps(node, attention);
  node.Yield(kScores, node.Int("qk_output") == 1 ? mask.Fill(steps.masked, 0) : steps.weights);
  return MergeHeads(node, steps.output);
}

constexpr OperatorRule kRules[] = {
    {"com.microsoft.GroupQueryAttention", GroupQueryAttention, 1, kInputCount - 1,
     "causal do_rotary k_norm_epsilon k_quant_type kv_cache_bit_width kv_num_heads "
     "local_window_size num_heads q_norm_epsilon qk_norm_epsilon qk_output rotary_interleaved "
     "scale sliding_window_cache smooth_softmax softcap v_quant_type"},
};

}  // namespace

std::span<const OperatorRule> GroupQueryAttentionRules() { return kRules; }

}  // namespace nnhal::onnx
