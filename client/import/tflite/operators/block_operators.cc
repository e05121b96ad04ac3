// NNAPI moves blocks only of floats and 8-bit values. Other types are reshaped and transposed.
#include "client/import/tflite/operators/operators.h"
#include "hal/operations/spec.h"

namespace nnhal::tflite {
namespace {

using enum OperationType;

bool SuitsNnapi(const Emitter& to, OperandId x) {
  const OperandType type = to.Info(x).type;
  return type == spec::kF32 || type == spec::kF16 || IsQuantized(type);
}

OperandId Regroup(Emitter& to, OperandId x, const Sizes& parts, const Dimensions& order,
                  const Sizes& result) {
  return to.Reshape(to.Transpose(to.Reshape(x, parts), order), result);
}

absl::Status MoveBlocks(NodeLowering& node) {
  const OperandId x = node.Input(0);
  const int64_t side = node.options().block_size;
  if (SuitsNnapi(node, x)) return node.Emit({x, node.options().block_size});
  const Sizes shape = node.Shape(x);
  if (shape.size() != 4 || side < 1)
    return InvalidArgument("needs rank 4 and a block_size above 0");
  const bool to_space = node.counterpart() == kDepthToSpace;
  const Size height = node.Combine(to_space ? kMul : kDiv, shape[1], side);
  const Size width = node.Combine(to_space ? kMul : kDiv, shape[2], side);
  const Size depth = node.Combine(to_space ? kDiv : kMul, shape[3], side * side);
  const Sizes parts = to_space ? Sizes{shape[0], shape[1], shape[2], side, side, depth}
                               : Sizes{shape[0], height, side, width, side, shape[3]};
  return node.Yield(Regroup(node, x, parts, {0, 1, 3, 2, 4, 5}, {shape[0], height, width, depth}));
}

// The operands of SPACE_TO_BATCH_ND or BATCH_TO_SPACE_ND. A signal becomes an image of width 1.
struct Blocks {
  OperandId image;
  Sizes block;
  Sizes margins;
  bool is_signal = false;
};

absl::StatusOr<Blocks> ReadBlocks(NodeLowering& node) {
  Sizes shape = node.InputShape(0);
  Blocks blocks = {node.Input(0), node.Elements(node.Input(1)), node.Elements(node.Input(2)),
                   shape.size() == 3};
  if (blocks.is_signal) {
    shape.insert(shape.begin() + 2, 1);
    blocks.image = node.Reshape(blocks.image, shape);
    blocks.block.emplace_back(1);
    blocks.margins.insert(blocks.margins.end(), {0, 0});
  }
  if (shape.size() == 4 && blocks.block.size() == 2 && blocks.margins.size() == 4) return blocks;
  return InvalidArgument("needs 1 or 2 spatial axes, with a block size and two margins for each");
}

absl::Status YieldBlocks(NodeLowering& node, const Blocks& blocks, OperandId image) {
  if (!blocks.is_signal) return node.Yield(image);
  const Sizes shape = node.Shape(image);
  NNHAL_RETURN_IF_ERROR(node.status());
  return node.Yield(node.Reshape(image, {shape[0], shape[1], shape[3]}));
}

absl::Status SpaceToBatch(NodeLowering& node) {
  NNHAL_ASSIGN_OR_RETURN(const Blocks blocks, ReadBlocks(node));
  const auto& [x, block, margins, is_signal] = blocks;
  const OperandInfo image = node.Info(x).WithShape({0, 0, 0, 0});
  if (SuitsNnapi(node, x)) {
    const Emitter::Inputs inputs = {x, node.Vector(block),
                                    node.Reshape(node.Vector(margins), {2, 2})};
    return YieldBlocks(node, blocks, node.Apply(kSpaceToBatchNd, inputs, image));
  }
  const OperandId paddings = node.Reshape(
      node.Vector({0, 0, margins[0], margins[1], margins[2], margins[3], 0, 0}), {4, 2});
  const OperandId padded = node.Apply(kPadV2, {x, paddings, node.Scalar(x, 0)}, image);
  const Sizes shape = node.Shape(padded);
  NNHAL_RETURN_IF_ERROR(node.status());
  const Size batches = node.Combine(kMul, shape[0], node.Product(block, 0, 2));
  const Size height = node.Combine(kDiv, shape[1], block[0]);
  const Size width = node.Combine(kDiv, shape[2], block[1]);
  return YieldBlocks(node, blocks,
                     Regroup(node, padded, {shape[0], height, block[0], width, block[1], shape[3]},
                             {2, 4, 0, 1, 3, 5}, {batches, height, width, shape[3]}));
}

OperandId BatchesIntoSpace(Emitter& to, OperandId x, const Sizes& block) {
  if (SuitsNnapi(to, x)) {
    return to.Apply(kBatchToSpaceNd, {x, to.Vector(block)}, to.Info(x).WithShape({0, 0, 0, 0}));
  }
  const Sizes shape = to.Shape(x);
  if (!to.status().ok()) return {};
  const Size batches = to.Combine(kDiv, shape[0], to.Product(block, 0, 2));
  return Regroup(to, x, {block[0], block[1], batches, shape[1], shape[2], shape[3]},
                 {2, 3, 0, 4, 1, 5},
                 {batches, to.Combine(kMul, shape[1], block[0]),
                  to.Combine(kMul, shape[2], block[1]), shape[3]});
}

// NNAPI's does not crop.
absl::Status BatchToSpace(NodeLowering& node) {
  NNHAL_ASSIGN_OR_RETURN(const Blocks blocks, ReadBlocks(node));
  OperandId image = BatchesIntoSpace(node, blocks.image, blocks.block);
  const Sizes shape = node.Shape(image);
  NNHAL_RETURN_IF_ERROR(node.status());
  for (const int axis : {1, 2}) {
    const Size& before = blocks.margins[2 * axis - 2];
    const Size cropped = node.Combine(kAdd, before, blocks.margins[2 * axis - 1]);
    if (!cropped.Is(0))
      image = node.Slice(image, axis, before, node.Combine(kSub, shape[axis], cropped));
  }
  return YieldBlocks(node, blocks, image);
}

constexpr OperatorRule kRules[] = {
    {"BATCH_TO_SPACE_ND", kBatchToSpaceNd, BatchToSpace, 3},
    {"DEPTH_TO_SPACE", kDepthToSpace, MoveBlocks},
    {"SPACE_TO_BATCH_ND", kSpaceToBatchNd, SpaceToBatch, 3},
    {"SPACE_TO_DEPTH", kSpaceToDepth, MoveBlocks},
};

}  // namespace

std::span<const OperatorRule> BlockOperators() { return kRules; }

}  // namespace nnhal::tflite
