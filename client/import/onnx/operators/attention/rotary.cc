#include "client/import/onnx/operators/attention/rotary.h"

#include "client/import/onnx/operators/attention/family.h"
#include "client/import/onnx/operators/attention/heads.h"

namespace nnhal::onnx {
namespace {

using enum OperationType;

// The input has its heads apart, or else has `heads` of them side by side.
Result RotateInput(NodeLowering& node, const Size& heads, const Rotation& rotation) {
  NNHAL_ASSIGN_OR_RETURN(const int rank, node.InputRank(0, 3, 4));
  const int64_t width = node.Int("rotary_embedding_dim", 0);
  if (width < 0) return InvalidArgument("\"rotary_embedding_dim\" must not be negative");
  const OperandId x = rank == 4 ? node.Input(0) : SplitHeads(node, node.Input(0), heads);
  const OperandId y = Rotate(node, x, width > 0 ? width : SizeOf(node, x, kDepthAxis), rotation);
  return rank == 4 ? y : MergeHeads(node, y);
}

Result RotaryEmbedding(NodeLowering& node) {
  Rotation rotation = {node.Input(1), node.Input(2), node.Flag("interleaved")};
  if (node.HasInput(3)) {
    rotation = LookUpRotation(node, rotation.cosines, rotation.sines, node.Input(3),
                              rotation.is_interleaved);
  }
  int64_t heads = 0;
  if (node.Rank(node.Input(0)) == 3) {
    NNHAL_ASSIGN_OR_RETURN(heads, HeadCount(node, "num_heads"));
  }
  return RotateInput(node, heads, rotation);
}

// The positions may be only the first one, and the tables tell the heads' size.
Result MicrosoftRotaryEmbedding(NodeLowering& node) {
  NNHAL_ASSIGN_OR_RETURN(const Sizes shape, node.InputShape(0, 3, 4));
  NNHAL_ASSIGN_OR_RETURN(const Sizes table, node.InputShape(2, 2, 2));
  NNHAL_ASSIGN_OR_RETURN(const int rank_of_positions, node.InputRank(1, 0, 2));
  if (node.Float("scale", 1) != 1) return Unsupported("a \"scale\" other than 1 is not supported");
  OperandId positions = node.Input(1);
  if (rank_of_positions < 2) {
    positions = node.Binary(kAdd, node.Reshape(positions, {1, 1}),
                            node.Iota(shape.end()[-2], node.Info(positions).type));
  }
  Size heads = 0;
  if (shape.size() == 3 && node.Int("num_heads", 0) != 0) {
    NNHAL_ASSIGN_OR_RETURN(heads, HeadCount(node, "num_heads"));
  } else if (shape.size() == 3) {
    heads = node.Combine(kDiv, shape[2], node.Combine(kMul, table[1], 2));
  }
  return RotateInput(
      node, heads,
      LookUpRotation(node, node.Input(2), node.Input(3), positions, node.Flag("interleaved")));
}

constexpr OperatorRule kRules[] = {
    {"RotaryEmbedding", RotaryEmbedding, 3, 1, "interleaved num_heads rotary_embedding_dim"},
    {"com.microsoft.RotaryEmbedding", MicrosoftRotaryEmbedding, 4, 0,
     "interleaved is_packed_batching num_heads rotary_embedding_dim scale"},
};

}  // namespace

Rotation LookUpRotation(Emitter& to, OperandId cosines, OperandId sines, OperandId positions,
                        bool is_interleaved) {
  return {to.Gather(cosines, 0, positions), to.Gather(sines, 0, positions), is_interleaved};
}

OperandId Rotate(Emitter& to, OperandId x, const Size& width, const Rotation& rotation) {
  const Sizes shape = to.Shape(x);
  const Sizes angles = to.Shape(rotation.cosines);
  if (!to.status().ok()) return {};
  if (angles.size() != 3) {
    return to.Fail(
        InvalidArgument("the cosines of the tokens must have rank 3, got ", angles.size()));
  }
  const Size pairs = to.Combine(kDiv, width, 2);
  if (width.value && angles[2].value && (*width.value % 2 != 0 || pairs != angles[2])) {
    return to.Fail(InvalidArgument(Counted(*angles[2].value, "angle"), " cannot turn ",
                                   Counted(*width.value, "element")));
  }
  const bool is_whole = width == shape[kDepthAxis];
  OperandId turned = is_whole ? x : to.Slice(x, kDepthAxis, 0, width);
  const auto rotary = [&](OperandId input, const auto& spread) {
    return to.Apply(built_in::kRotary, {input, spread(rotation.cosines), spread(rotation.sines)},
                    to.Info(input));
  };
  if (rotation.is_interleaved) {
    // Each pair is the two halves of an axis of its own.
    turned = rotary(
        to.Reshape(turned, {shape[0], shape[1], shape[2], pairs, 2}),
        [&](OperandId half) { return to.Reshape(half, {angles[0], 1, angles[1], pairs, 1}); });
    turned = to.Reshape(turned, {shape[0], shape[1], shape[2], width});
  } else {
    turned = rotary(turned, [&](OperandId half) {
      return to.Reshape(to.Concatenate({half, half}, 2, to.Encoding(half)),
                        {angles[0], 1, angles[1], width});
    });
  }
  if (is_whole) return turned;
  const OperandId rest = to.Slice(x, kDepthAxis, width, to.Combine(kSub, shape[kDepthAxis], width));
  const OperandId y = to.Concatenate({turned, rest}, kDepthAxis, to.Encoding(x));
  to.builder().Declare(y, Declared(shape));
  return y;
}

std::span<const OperatorRule> RotaryRules() { return kRules; }

}  // namespace nnhal::onnx
