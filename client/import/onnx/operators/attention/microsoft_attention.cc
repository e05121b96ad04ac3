// Attention and MultiHeadAttention of com.microsoft.
#include <algorithm>
#include <limits>

#include "client/import/common/attention.h"
#include "client/import/common/control_flow.h"
#include "client/import/onnx/operators/attention/cores.h"
#include "client/import/onnx/operators/attention/family.h"
#include "client/import/onnx/operators/attention/heads.h"
#include "client/import/onnx/operators/attention/mask.h"
#include "client/import/onnx/operators/math/products.h"

namespace nnhal::onnx {
namespace {

using enum OperationType;

// A list has the end of each batch's keys. At twice that length, their starts follow.
OperandId IsInRange(Emitter& to, Mask& mask, OperandId list, const Size& batches) {
  const Size length = SizeOf(to, list, 0);
  const Size twice = to.Combine(kMul, batches, 2);
  if (length.value && batches.value && length != batches && length != twice &&
      *length.value != 3 * *batches.value + 2) {
    return to.Fail(InvalidArgument("a mask of ", Counted(*length.value, "position"),
                                   " does not suit a batch of ", *batches.value));
  }
  const OperandId is_early = mask.Keys(kLess, ByBatch(to, to.Slice(list, 0, 0, batches)));
  const Size has_starts = length == batches ? 0 : to.Choose(kEqual, length, twice, 1, 0);
  if (has_starts.Is(0)) return is_early;
  OperandId starts = to.Slice(list, 0, to.Combine(kMul, has_starts, batches), batches);
  starts = to.Binary(kMul, starts, to.Vector({has_starts}));
  return to.Binary(kLogicalAnd, is_early, mask.Keys(kGreaterEqual, ByBatch(to, starts)));
}

// Which keys are no padding, by the input at `position`. `scores` is their shape.
Result IsNoPadding(NodeLowering& node, size_t position, Mask& mask, const Sizes& scores) {
  NNHAL_ASSIGN_OR_RETURN(const Sizes shape, node.InputShape(position, 1, 4));
  OperandId x = node.Input(position);
  if (shape.size() == 1) return IsInRange(node, mask, x, scores[0]);
  if (shape.size() == 4) {  // It has a row and a column for each position that there may ever be.
    x = node.Slice(x, 2, node.Combine(kSub, scores[3], scores[2]), scores[2]);
    x = node.Slice(x, 3, 0, scores[3]);
  } else {
    x = node.Reshape(x, {shape[0], 1, shape.size() == 3 ? shape[1] : 1, shape.back()});
  }
  return WithScalar(node, kGreater, x, 0);
}

// Adds the scale and the mask that the node asks for. Padding only has its scores lowered, so a
// query that has nothing else still sees it.
absl::Status Complete(NodeLowering& node, size_t padding, size_t bias,
                      importer::Attention& attention) {
  Sizes scores = node.Shape(attention.queries);
  const Size keys = SizeOf(node, attention.keys, kTokenAxis);
  NNHAL_RETURN_IF_ERROR(node.status());
  scores[kDepthAxis] = keys;
  const OperandInfo type = node.Encoding(attention.queries);
  Mask mask(node, type, keys);
  if (node.HasInput(padding)) {
    constexpr float kLowestHalf = -65504;
    float penalty = node.Float("mask_filter_value", -10000);
    if (type.type == spec::kF16) penalty = std::max(penalty, kLowestHalf);
    NNHAL_ASSIGN_OR_RETURN(const OperandId is_real, IsNoPadding(node, padding, mask, scores));
    mask.Add(node.Select(is_real, node.Constant(type, {0}), node.Constant(type, {penalty})));
  }
  if (node.HasInput(bias)) mask.Add(node.Input(bias));
  if (node.Flag("unidirectional")) {
    const OperandId first = node.Vector({node.Combine(kSub, keys, scores[kTokenAxis])});
    mask.KeepWindow(QueryPositions(node, first, scores[kTokenAxis]), -1, 0);
  }
  attention.mask = mask.Finish();
  if (const float scale = node.Float("scale", 0); scale != 0) attention.scale = scale;
  return node.status();
}

// Puts the tokens of `x` after those of `past`, and gives the next state. If `used` is given, the
// state is a buffer of which only that many are in use.
OperandId Remember(Emitter& to, OperandId past, const std::optional<Size>& used, OperandId& x) {
  if (!used) return x = AppendTokens(to, past, x);
  // UPDATE_SLICE would clamp a start that is out of range. One that is too late fails the slice.
  const OperandId start = to.Vector({*used});
  const OperandId checked = Require(to, start, WithScalar(to, kGreaterEqual, start, 0),
                                    "\"past_sequence_length\" must not be negative");
  const OperandId present =
      to.Apply(built_in::kUpdateSlice, {past, x, to.Vector({0, 0, checked, 0})});
  x = to.Slice(present, kTokenAxis, 0, to.Combine(kAdd, *used, SizeOf(to, x, kTokenAxis)));
  return present;
}

// In a beam search, `beams` says for each beam which one holds each of its first `used` tokens.
Result FollowBeams(NodeLowering& node, size_t beams, const Size& used, OperandId x) {
  NNHAL_ASSIGN_OR_RETURN(const Sizes table, node.InputShape(beams, 3, 3));
  const Sizes shape = node.Shape(x);
  NNHAL_RETURN_IF_ERROR(node.status());
  const Size& tokens = shape[kTokenAxis];
  const OperandId own = Count(node, shape[0], 0);
  const OperandId places = Count(node, tokens, kTokenAxis);
  const OperandId width = node.Vector({table[1]});
  const OperandId first_beams = node.Binary(kMul, node.Binary(kDiv, own, width), width);
  const OperandId listed =
      node.Reshape(node.Slice(node.Input(beams), 2, 0, tokens), {shape[0], 1, tokens, 1});
  const OperandId holders = node.Select(node.Binary(kLess, places, node.Vector({used})),
                                        node.Binary(kAdd, first_beams, listed), own);
  return node.Apply(built_in::kGatherNd, {x, TokenCoordinates(node, shape, holders, places)},
                    node.Info(x));
}

// Of MultiHeadAttention, with their parts of the bias.
absl::StatusOr<importer::Attention> Unpack(NodeLowering& node) {
  constexpr size_t kBias = 3;
  NNHAL_ASSIGN_OR_RETURN(const int64_t heads, HeadCount(node, "num_heads"));
  OperandId parts[3];
  Size offset = 0;
  for (size_t i = 0, input = 0; i < std::size(parts); ++i) {
    // One that is left out is packed with the one before: [batches, tokens, heads, parts, depth].
    if (node.HasInput(i)) input = i;
    NNHAL_ASSIGN_OR_RETURN(const Sizes shape, node.InputShape(input, 3, 5));
    OperandId x = node.Input(input);
    if (shape.size() != 5 && input != i) return InvalidArgument("input ", i, " is required");
    if (shape.size() == 4) {  // It is an earlier node's state, and has had its bias.
      parts[i] = x;
      offset = node.Combine(kAdd, offset, node.Combine(kMul, shape[1], shape[3]));
      continue;
    }
    if (shape.size() == 5) {
      x = node.Reshape(node.Slice(x, 3, static_cast<int64_t>(i - input), 1),
                       {shape[0], shape[1], node.Combine(kMul, shape[2], shape[4])});
    }
    if (node.HasInput(kBias)) {
      const Size width = SizeOf(node, x, 2);
      x = node.Binary(kAdd, x, node.Slice(node.Input(kBias), 0, offset, width));
      offset = node.Combine(kAdd, offset, width);
    }
    parts[i] = SplitHeads(node, x, heads);
  }
  return importer::Attention{parts[0], parts[1], parts[2]};
}

Result MultiHeadAttention(NodeLowering& node) {
  enum Input : size_t { kPadding = 4, kBias, kPastKeys, kPastValues, kPastLength, kBeams };
  constexpr size_t kScores = 3;
  NNHAL_ASSIGN_OR_RETURN(importer::Attention attention, Unpack(node));
  const bool has_past = node.HasInput(kPastKeys) || node.HasInput(kPastValues);
  std::optional<Size> used;
  if (has_past && node.HasInput(kPastLength)) used = InputLength(node, kPastLength);
  for (const size_t i : {0, 1}) {
    OperandId& x = i == 0 ? attention.keys : attention.values;
    node.Yield(1 + i, has_past ? Remember(node, node.Input(kPastKeys + i), used, x) : x);
    if (used && node.HasInput(kBeams)) {
      NNHAL_ASSIGN_OR_RETURN(x, FollowBeams(node, kBeams, *used, x));
    }
  }
  NNHAL_RETURN_IF_ERROR(Complete(node, kPadding, kBias, attention));
  if (!node.WantsOutput(kScores)) return MergeHeads(node, Attend(node, attention));
  const importer::AttentionSteps steps = AttendInSteps(node, attention);
  // The score of a later key is the lowest finite float32.
  node.Yield(kScores, node.Flag("unidirectional") ? WithScalar(node, kMaximum, steps.masked,
                                                               std::numeric_limits<float>::lowest())
                                                  : steps.masked);
  return MergeHeads(node, steps.output);
}

Result Attention(NodeLowering& node) {
  NNHAL_RETURN_IF_ERROR(node.InputRank(1, 2, 2).status());
  return AttendToProjection(
      node, MatMul(node, node.Input(0), node.Input(1), {.bias = OptionalInput(node, 2)}),
      {.mask = 3, .past = 4, .bias = 5, .past_length = 6});
}

constexpr OperatorRule kRules[] = {
    {"com.microsoft.Attention", Attention, 2, 5,
     "do_rotary mask_filter_value num_heads past_present_share_buffer qkv_hidden_sizes "
     "rotary_embedding_dim scale unidirectional"},
    {"com.microsoft.MultiHeadAttention", MultiHeadAttention, 1, 9,
     "mask_filter_value num_heads scale unidirectional"},
};

}  // namespace

Result AttendToProjection(NodeLowering& node, OperandId projected, const AttentionInputs& at) {
  // Nothing says what its angles are.
  NNHAL_RETURN_IF_ERROR(ExpectDefault(node, "do_rotary", 0));
  NNHAL_ASSIGN_OR_RETURN(const int64_t heads, HeadCount(node, "num_heads"));
  const Size whole = SizeOf(node, projected, 2);
  const Dimensions given = node.Ints("qkv_hidden_sizes", Dimensions());
  const Sizes widths =
      given.empty() ? Sizes(3, node.Combine(kDiv, whole, 3)) : Sizes(given.begin(), given.end());
  if (widths.size() != 3 || std::ranges::any_of(given, [](int64_t size) { return size < 1; })) {
    return InvalidArgument("\"qkv_hidden_sizes\" must be three sizes above 0");
  }
  OperandId parts[3];
  Size offset = 0;
  for (size_t i = 0; i < widths.size(); ++i) {
    parts[i] = SplitHeads(node, node.Slice(projected, 2, offset, widths[i]), heads);
    offset = node.Combine(kAdd, offset, widths[i]);
  }
  if (offset.value && whole.value && offset != whole) {
    return InvalidArgument("the queries, keys and values take ", *offset.value, " of the weights' ",
                           *whole.value, " columns");
  }

  // One tensor holds the state of both the keys and the values.
  std::optional<Size> used;
  if (node.Flag("past_present_share_buffer")) used = InputLength(node, at.past_length);
  std::vector<OperandId> present;
  for (const int64_t i : {0, 1}) {
    OperandId state = parts[1 + i];
    if (node.HasInput(at.past)) {
      NNHAL_ASSIGN_OR_RETURN(const Sizes shape, node.InputShape(at.past, 5, 5));
      const OperandId past =
          node.Reshape(node.Slice(node.Input(at.past), 0, i, 1), {shape.begin() + 1, shape.end()});
      state = Remember(node, past, used, parts[1 + i]);
    }
    Sizes shape = node.Shape(state);
    shape.insert(shape.begin(), 1);
    present.push_back(node.Reshape(state, shape));
  }
  if (node.WantsOutput(1)) node.Yield(1, node.Concatenate(present, 0, node.Encoding(projected)));

  importer::Attention attention = {parts[0], parts[1], parts[2]};
  NNHAL_RETURN_IF_ERROR(Complete(node, at.mask, at.bias, attention));
  return MergeHeads(node, Attend(node, attention));
}

std::span<const OperatorRule> MicrosoftAttentionRules() { return kRules; }

}  // namespace nnhal::onnx
