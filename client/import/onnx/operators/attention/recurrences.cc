// The layers that carry a state of a fixed size from token to token, in place of keys and values.
#include <utility>

#include "client/import/common/attention.h"
#include "client/import/common/control_flow.h"
#include "client/import/onnx/operators/attention/family.h"
#include "client/import/onnx/operators/attention/heads.h"

namespace nnhal::onnx {
namespace {

using enum OperationType;
using importer::Operands;
using importer::Region;
using importer::Widened;

// Of LinearAttention, in float32. Each is [tokens, batches, heads, rows, columns], with one head
// for each matrix of the state.
struct Tokens {
  OperandId queries;               // A row for each query that reads the matrix.
  OperandId keys;                  // One row.
  OperandId values;                // One row.
  std::optional<OperandId> decay;  // One column, of factors.
  std::optional<OperandId> rates;  // One element.
};

// Gives the next state and the output. `pick` takes one token's part of a tensor.
std::pair<OperandId, OperandId> Step(Emitter& to, OperandId state, const Tokens& tokens,
                                     absl::FunctionRef<OperandId(OperandId)> pick) {
  const auto multiply = [&](OperandId a, OperandId b, bool transposes_a) {
    return to.Apply(built_in::General(kBatchMatmul), {a, b, transposes_a, false},
                    Float32Tensor(Dimensions(4, 0)));
  };
  const DeclaredShape shape = to.Info(state).shape();
  const OperandId key = pick(tokens.keys);
  OperandId update = pick(tokens.values);
  if (tokens.decay) state = to.Binary(kMul, state, pick(*tokens.decay));
  if (tokens.rates) {
    const OperandId error = to.Binary(kSub, update, multiply(key, state, false));
    update = to.Binary(kMul, error, pick(*tokens.rates));
  }
  state = to.Binary(kAdd, state, multiply(key, update, true));
  to.builder().Declare(state, shape);
  return {state, multiply(pick(tokens.queries), state, false)};
}

// Gives the last state, and then the outputs and perhaps the states of all tokens.
absl::StatusOr<Operands> Recur(Emitter& to, OperandId state, const Tokens& tokens,
                               const Sizes& outputs, bool keeps_states) {
  const Size& count = outputs[0];
  Sizes states = to.Shape(state);
  states.insert(states.begin(), count);
  if (count.Is(1)) {
    const auto [next, output] = Step(to, state, tokens, [&](OperandId x) {
      return to.Gather(x, 0, to.IntegerConstant({spec::kI32}, {0}));
    });
    return Operands{next, to.Reshape(output, outputs), to.Reshape(next, states)};
  }
  std::vector<importer::Carried> carried = {state, Zeros(to, {spec::kF32}, outputs)};
  if (keeps_states) carried.emplace_back(Zeros(to, {spec::kF32}, states));
  if (count.Is(0)) return Operands{state, carried[1].initial, carried.back().initial};
  return EmitFor(to, count, carried, [&](Region& body, OperandId index, const Operands& last) {
    const auto [next, output] = Step(
        body, last[0], tokens, [&](OperandId x) { return body.Gather(body.Capture(x), 0, index); });
    Operands results = {next, SetRow(body, last[1], index, output)};
    if (keeps_states) results.push_back(SetRow(body, last[2], index, next));
    return results;
  });
}

Result LinearAttention(NodeLowering& node) {
  enum Input : size_t { kQueries, kKeys, kValues, kState, kDecay, kRates };
  const std::string_view rule =
      node.Choice("update_rule", {"gated_delta", "linear", "gated", "delta"});
  if (node.HasInput(kDecay) != rule.starts_with("gated") ||
      node.HasInput(kRates) != rule.ends_with("delta")) {
    return InvalidArgument(
        "the gated rules and no others take \"decay\", and the delta rules \"beta\"");
  }
  NNHAL_ASSIGN_OR_RETURN(const Sizes shape, node.InputShape(kQueries, 3, 3));
  NNHAL_ASSIGN_OR_RETURN(const int64_t query_heads, HeadCount(node, "q_num_heads"));
  NNHAL_ASSIGN_OR_RETURN(
      const int64_t heads,
      HeadCount(node, node.Int("v_num_heads", 0) != 0 ? "v_num_heads" : "kv_num_heads"));
  const Size& batches = shape[0];
  const Size& count = shape[1];
  const Size depth = node.Combine(kDiv, shape[2], query_heads);
  const Size width = node.Combine(kDiv, SizeOf(node, node.Input(kValues), 2), heads);
  const int64_t readers = (query_heads + heads - 1) / heads;

  // An input with `own` heads, as [tokens, batches, heads, rows, columns].
  const auto by_token = [&](size_t i, const Size& own, int64_t rows) {
    OperandId x = SplitHeads(node, node.Convert(node.Input(i), {spec::kF32}), own);
    const Size columns = SizeOf(node, x, kDepthAxis);
    x = node.Transpose(importer::RepeatHeads(node, x, heads * rows), {2, 0, 1, 3});
    return node.Reshape(x, {count, batches, heads, rows, columns});
  };
  Tokens tokens = {
      .queries = by_token(kQueries, query_heads, readers),
      .keys = by_token(kKeys, node.Combine(kDiv, SizeOf(node, node.Input(kKeys), 2), depth), 1),
      .values = by_token(kValues, heads, 1)};
  if (node.HasInput(kDecay)) {
    tokens.decay = node.Transpose(node.Apply(kExp, {by_token(kDecay, heads, 1)}), {0, 1, 2, 4, 3});
  }
  if (node.HasInput(kRates))
    tokens.rates = by_token(kRates, SizeOf(node, node.Input(kRates), 2), 1);

  OperandId state = Zeros(node, {spec::kF32}, {batches, heads, depth, width});
  if (node.HasInput(kState)) {
    state = RequireShape(node, node.Convert(node.Input(kState), {spec::kF32}),
                         {batches, heads, depth, width}, "past_state");
  }
  NNHAL_RETURN_IF_ERROR(node.status());
  NNHAL_ASSIGN_OR_RETURN(
      const Operands results,
      Recur(node, state, tokens, {count, batches, heads, readers, width}, node.WantsOutput(2)));

  const OperandInfo state_type =
      node.Encoding(node.Input(node.HasInput(kState) ? kState : kQueries));
  node.Yield(1, node.Convert(results[0], state_type));
  if (node.WantsOutput(2))
    node.Yield(2, node.Convert(node.Transpose(results[2], {1, 0, 2, 3, 4}), state_type));
  OperandId y = node.Reshape(node.Transpose(results[1], {1, 0, 2, 3, 4}),
                             {batches, count, node.Combine(kMul, width, heads * readers)});
  const float scale = node.Float("scale", 0);
  y = node.Binary(kMul, y,
                  scale != 0
                      ? node.Scalar(y, scale)
                      : node.Apply(kRsqrt, {node.Convert(node.Vector({depth}), {spec::kF32})}));
  return node.Convert(y, node.Encoding(node.Input(kQueries)));
}

Result CausalConvWithState(NodeLowering& node) {
  constexpr size_t kBias = 2;
  constexpr size_t kState = 3;
  NNHAL_ASSIGN_OR_RETURN(const Sizes shape, node.InputShape(0, 3, 3));
  NNHAL_ASSIGN_OR_RETURN(const Sizes kernel, node.InputShape(1, 3, 3));
  const int64_t dilation = node.Int("dilation", 1);
  if (dilation < 1) return InvalidArgument("\"dilation\" must be at least 1, got ", dilation);
  const bool has_silu = node.Choice("activation", {"none", "silu", "swish"}) != "none";
  const Size& batches = shape[0];
  const Size& channels = shape[1];
  const Size& length = shape[2];
  const Size history = node.Combine(kMul, node.Combine(kSub, kernel[2], 1), dilation);
  const OperandInfo type = node.Encoding(node.Input(0));

  const OperandId past =
      node.HasInput(kState)
          ? RequireShape(node, node.Input(kState), {batches, channels, history}, "past_state")
          : Zeros(node, type, {batches, channels, history});
  const OperandId joined = node.Concatenate({past, node.Input(0)}, 2, type);
  node.Yield(1, node.Slice(joined, 2, length, history));
  if (node.IsEmpty(node.Input(0))) return node.Input(0);

  // A convolution has at least one result, so one more is made where a run may have no tokens.
  const int32_t spare = length.known() ? 0 : 1;
  const auto as_row = [&](OperandId x, const Size& count, const Size& size) {
    return node.Reshape(node.Transpose(Widened(node, x), {0, 2, 1}), {count, 1, size, channels});
  };
  const OperandId image = as_row(joined, batches, node.Combine(kAdd, length, history));
  const OperandId filter =
      as_row(node.Reshape(node.Input(1), {1, channels, kernel[2]}), 1, kernel[2]);
  const OperandId bias = node.HasInput(kBias) ? Widened(node, node.Input(kBias))
                                              : Zeros(node, node.Encoding(image), {channels});
  const Size results = node.Combine(kAdd, length, spare);
  OperandId y = node.Apply(kDepthwiseConv2d,
                           {image, filter, bias, 0, spare, 0, 0, 1, 1, /*depth_multiplier=*/1,
                            Activation::kNone, /*use_nchw=*/false, node.Parameter(dilation), 1},
                           Shaped(node.Info(image), {batches, 1, results, channels}));
  if (has_silu) y = node.Apply(built_in::kSilu, {y});
  y = node.Reshape(node.Slice(y, 2, 0, length), {batches, length, channels});
  return node.Convert(node.Transpose(y, {0, 2, 1}), type);
}

// com.microsoft has both too, with more forms.
Result MicrosoftLinearAttention(NodeLowering& node) {
  NNHAL_RETURN_IF_ERROR(ExpectDefault(node, "state_window", 0));
  return LinearAttention(node);
}

Result MicrosoftCausalConvWithState(NodeLowering& node) {
  NNHAL_RETURN_IF_ERROR(ExpectDefault(node, "ndim", 1));
  NNHAL_RETURN_IF_ERROR(ExpectDefault(node, "state_channels_last", -1));
  for (const char* name : {"channels_last", "input_channel_offset", "input_channels",
                           "state_length", "state_update_capacity", "state_window"}) {
    NNHAL_RETURN_IF_ERROR(ExpectDefault(node, name, 0));
  }
  return CausalConvWithState(node);
}

constexpr OperatorRule kRules[] = {
    {"CausalConvWithState", CausalConvWithState, 2, 2, "activation dilation"},
    {"LinearAttention", LinearAttention, 3, 3,
     "chunk_size kv_num_heads q_num_heads scale update_rule v_num_heads"},
    {"com.microsoft.CausalConvWithState", MicrosoftCausalConvWithState, 2, 2,
     "activation channels_last dilation input_channel_offset input_channels ndim "
     "state_channels_last state_length state_update_capacity state_window"},
    {"com.microsoft.LinearAttention", MicrosoftLinearAttention, 3, 3,
     "chunk_size kv_num_heads q_num_heads scale state_window update_rule"},
};

}  // namespace

std::span<const OperatorRule> RecurrenceRules() { return kRules; }

}  // namespace nnhal::onnx
