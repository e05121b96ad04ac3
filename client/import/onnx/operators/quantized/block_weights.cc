// MatMulNBits and GatherBlockQuantized, whose weights have a scale for each block.
#include <algorithm>
#include <utility>
#include <vector>

#include "client/import/onnx/operators/math/products.h"
#include "client/import/onnx/operators/math/real.h"
#include "client/import/onnx/operators/math/reductions.h"
#include "client/import/onnx/operators/quantized/family.h"
#include "client/import/onnx/operators/quantized/packing.h"
#include "client/import/onnx/operators/quantized/scaling.h"
#include "hal/base/checkpoint.h"

namespace nnhal::onnx {
namespace {

using enum OperationType;

absl::StatusOr<int> ReadBits(NodeLowering& node) {
  const int64_t bits = node.Int("bits", 4);
  if (bits == 2 || bits == 4 || bits == 8) return static_cast<int>(bits);
  return Unsupported("bits must be 2, 4 or 8, got ", bits);
}

absl::StatusOr<int64_t> ReadSize(NodeLowering& node, std::string_view name,
                                 std::optional<int64_t> otherwise = std::nullopt) {
  const int64_t size = node.Int(name, otherwise);
  if (size >= 1 && size <= kMaxDimension) return size;
  return InvalidArgument(name, " must be 1 to ", kMaxDimension, ", got ", size);
}

// With no zero points, unsigned integers count from the middle of their range. Turning their top
// bits makes signed ones of them, for which devices have faster kernels.
OperandId DequantizeUnsigned(Emitter& to, OperandId codes, int bits, Scaling scaling,
                             OperandType type) {
  if (scaling.zero_point) return Dequantize(to, codes, scaling, type);
  if (!to.IsConstant(codes)) {
    scaling.zero_point = to.Scalar(codes, 1 << (bits - 1));
    return Dequantize(to, codes, scaling, type);
  }
  OperandInfo info = to.Info(codes);
  if (!to.Charge(info.byte_size())) return {};
  info.type = bits == 8 ? spec::kTensorInt8 : bits == 4 ? spec::kTensorInt4 : spec::kTensorInt2;
  const auto top_bits = static_cast<std::byte>(255 / ((1 << bits) - 1) << (bits - 1));
  const std::span<const std::byte> stored = to.builder().ConstantBytes(codes);
  std::vector<std::byte> bytes(stored.size());
  ForEachChunk(std::ssize(bytes), 1, [&](int64_t first, int64_t end) {
    for (int64_t i = first; i < end; ++i) bytes[i] = stored[i] ^ top_bits;
  });
  return Dequantize(to, to.builder().Constant(info, std::move(bytes)), scaling, type);
}

// The weights are [N, K], in whole blocks along K. Any accuracy_level only allows less accuracy.
Result MatMulNBits(NodeLowering& node) {
  if (node.Flag("weight_prepacked")) return Unsupported("its weights are packed for a GPU");
  NNHAL_ASSIGN_OR_RETURN(const int bits, ReadBits(node));
  NNHAL_ASSIGN_OR_RETURN(const int64_t depth, ReadSize(node, "K"));
  NNHAL_ASSIGN_OR_RETURN(const int64_t columns, ReadSize(node, "N"));
  NNHAL_ASSIGN_OR_RETURN(int64_t block_size, ReadSize(node, "block_size"));
  if (block_size * bits % 8 != 0) return InvalidArgument("a block must fill whole bytes");
  const OperandId a = node.Input(0);
  const OperandType type = node.Info(a).type;
  const std::optional<OperandId> bias = OptionalInput(node, 5);
  if (node.IsEmpty(node.Input(1))) {
    NNHAL_ASSIGN_OR_RETURN(Sizes shape, node.InputShape(0, 1));
    shape.back() = columns;
    return node.BroadcastTo(bias.value_or(node.Scalar(a, 0)), shape);
  }
  const int64_t blocks = DivideRoundingUp(depth, block_size);
  const auto rows = [&](size_t i, int64_t length) {
    return node.Reshape(node.Input(i), {columns, length});
  };
  const OperandId codes = UnpackRows(node, rows(1, blocks * block_size * bits / 8), bits, depth);
  OperandId scales = rows(2, blocks);
  std::optional<OperandId> zero_points;
  std::optional<OperandId> offsets;  // Zero points that are floats, less the usual one.
  if (node.HasInput(3) && RealInput(node, 3).is_float()) {
    offsets = (Real(node, rows(3, blocks)) - (1 << (bits - 1))).id();
  } else if (node.HasInput(3)) {
    zero_points = UnpackRows(node, rows(3, DivideRoundingUp(blocks * bits, 8)), bits, blocks);
  }
  // This input names the block of each column of the weights.
  if (node.HasInput(4)) {
    const OperandId owners = node.Slice(node.Input(4), 0, 0, depth);
    scales = node.Gather(scales, 1, owners);
    if (offsets) offsets = node.Gather(*offsets, 1, owners);
    if (zero_points) {
      const OperandId bytes = Centered(node, *zero_points, {}, spec::kTensorUint8);
      zero_points = node.Gather(bytes, 1, owners);
    }
    block_size = 1;
  }
  const OperandId weights =
      DequantizeUnsigned(node, codes, bits, {scales, zero_points, 1, block_size}, type);
  const Real product(node, MatMul(node, a, weights, {.transpose_b = true, .bias = bias}));
  if (!offsets) return product.id();

  // The weights stay compressed, since an offset only takes a multiple of its block's sum away.
  const OperandId sums =
      Reduce(node, kReduceSum, InBlocks(node, a, block_size), {node.Rank(a)}, /*keep_dims=*/false);
  const Real shifts = Real(node, *offsets) * Real(node, scales);
  return (product - Real(node, MatMul(node, sums, shifts.id(), {.transpose_b = true}))).id();
}

// An index out of range gives zeros.
OperandId GatherOrZeros(Emitter& to, OperandId x, int axis, OperandId given) {
  const Sizes shape = to.Shape(x);
  Sizes picked = to.Shape(given);
  if (!to.status().ok()) return {};
  const Real count = Real(to, to.Reshape(to.Vector({shape[axis]}), {})).As(to.Info(given).type);
  const Real index(to, given);
  const Real wrapped = Where(index < 0, index + count, index);
  const Real inside = Min(Max(wrapped, 0), count - 1);
  picked.insert(picked.end(), shape.size() - 1 - axis, 1);
  const Real is_inside(to, to.Reshape((inside == wrapped).id(), picked));
  return Where(is_inside, Real(to, to.Gather(x, axis, inside.id())), 0).id();
}

// Data of uint8 holds integers of `bits` along its last axis, and so do its zero points.
Result GatherBlockQuantized(NodeLowering& node) {
  NNHAL_ASSIGN_OR_RETURN(const Sizes shape, node.InputShape(0, 1));
  const auto rank = static_cast<int>(shape.size());
  NNHAL_ASSIGN_OR_RETURN(const Sizes blocks, node.InputShape(2, rank, rank));
  NNHAL_ASSIGN_OR_RETURN(const int axis, node.Axis(node.Int("gather_axis", 0), rank));
  Scaling scaling = ScalingAt(node, 2, node.Int("quantize_axis", 1));
  NNHAL_ASSIGN_OR_RETURN(scaling.block_size, ReadSize(node, "block_size", 128));
  const OperandType type = node.Info(node.Input(2)).type;
  if (node.Info(node.Input(0)).type != spec::kTensorUint8) {
    return GatherOrZeros(node, Dequantize(node, node.Input(0), scaling, type), axis, node.Input(1));
  }
  NNHAL_ASSIGN_OR_RETURN(const int bits, ReadBits(node));
  const OperandId codes =
      UnpackRows(node, node.Input(0), bits, node.Combine(kMul, shape.back(), 8 / bits));
  if (scaling.zero_point) {
    scaling.zero_point = UnpackRows(node, *scaling.zero_point, bits, blocks.back());
  }
  return GatherOrZeros(node, DequantizeUnsigned(node, codes, bits, scaling, type), axis,
                       node.Input(1));
}

constexpr OperatorRule kRules[] = {
    {"com.microsoft.GatherBlockQuantized", GatherBlockQuantized, 3, 1,
     "bits block_size gather_axis quantize_axis"},
    {"com.microsoft.MatMulNBits", MatMulNBits, 3, 3,
     "K N accuracy_level bits block_size weight_prepacked"},
};

}  // namespace

std::span<const OperatorRule> BlockWeightRules() { return kRules; }

}  // namespace nnhal::onnx
