// Pack and Unpack. Both only regroup the digits along an axis.
#include "client/import/onnx/operators/quantized/packing.h"

#include <bit>
#include <numeric>
#include <utility>
#include <vector>

#include "client/import/common/margins.h"
#include "client/import/onnx/operators/math/reductions.h"
#include "client/import/onnx/operators/quantized/family.h"
#include "hal/base/checkpoint.h"
#include "hal/model/elements.h"

namespace nnhal::onnx {
namespace {

using enum OperationType;

// Numbers of `length` digits, the least first. The greatest fits the type that they are held in.
struct Numeral {
  int64_t radix;
  int64_t length;

  OperandId Powers(Emitter& to, OperandId like) const {
    std::vector<int64_t> powers = {1};
    while (std::ssize(powers) < length) powers.push_back(powers.back() * radix);
    return to.IntegerConstant(to.Encoding(like).WithShape({length}), powers);
  }
};

// The first `count` digits of the numbers along the last axis, or else all.
OperandId Split(Emitter& to, OperandId x, Numeral numeral, std::optional<Size> count = {}) {
  Sizes shape = to.Shape(x);
  if (!to.status().ok()) return {};
  shape.emplace_back(1);
  const OperandId shifted = to.Binary(kDiv, to.Reshape(x, shape), numeral.Powers(to, x));
  shape.pop_back();
  shape.back() = to.Combine(kMul, shape.back(), numeral.length);
  const OperandId digits =
      to.Reshape(WithScalar(to, built_in::kFloorMod, shifted, numeral.radix), shape);
  return count ? to.Slice(digits, static_cast<int>(shape.size()) - 1, 0, *count) : digits;
}

// The reverse.
OperandId Merge(Emitter& to, OperandId x, Numeral numeral) {
  const OperandId digits = InBlocks(to, x, numeral.length);
  return Reduce(to, kReduceSum, to.Binary(kMul, digits, numeral.Powers(to, x)), {to.Rank(x)},
                /*keep_dims=*/false);
}

// What both operators read.
struct Packing {
  Numeral group;
  Numeral index;     // A group, in bits.
  Dimensions order;  // It swaps the axis with the last.
};

absl::StatusOr<Packing> ReadPacking(NodeLowering& node) {
  NNHAL_ASSIGN_OR_RETURN(const int rank, node.InputRank(0, 1));
  NNHAL_ASSIGN_OR_RETURN(const int axis, node.Axis(node.Int("axis", -1), rank));
  Numeral group = {};
  if (!node.Has("bits")) {
    group = {node.Int("radix"), node.Int("group_size")};
  } else if (const int64_t bits = node.Int("bits");
             bits >= 1 && bits <= 8 && !node.Has("radix") && !node.Has("group_size")) {
    group = {int64_t{1} << bits, 1};
  }
  if (group.radix < 2 || group.radix > 256 || group.length < 1) {
    return InvalidArgument("needs either 1 to 8 bits, or a radix of 2 to 256 and a group_size");
  }
  int64_t values = 1;
  for (int64_t i = 0; i < group.length; ++i) {
    if (__builtin_mul_overflow(values, group.radix, &values)) {
      return InvalidArgument("a group of ", group.length, " digits does not fit int64");
    }
  }
  Dimensions order(rank);
  std::iota(order.begin(), order.end(), 0);
  std::swap(order[axis], order.back());
  const auto width = static_cast<int64_t>(std::bit_width(static_cast<uint64_t>(values - 1)));
  return Packing{group, {2, width}, std::move(order)};
}

absl::StatusOr<Numeral> BitsOfWord(OperandType type) {
  if (type == spec::kTensorUint8) return Numeral{2, 8};
  if (type == spec::kTensorUint32) return Numeral{2, 32};
  return InvalidArgument("the words must be uint8 or uint32, got ", ElementTypeOf(type));
}

absl::Status ExpectBytes(Emitter& to, OperandId x) {
  const OperandType type = to.Info(x).type;
  if (type == spec::kTensorUint8) return absl::OkStatus();
  return InvalidArgument("needs uint8, got ", ElementTypeOf(type));
}

Result Pack(NodeLowering& node) {
  NNHAL_ASSIGN_OR_RETURN(const Packing packing, ReadPacking(node));
  NNHAL_RETURN_IF_ERROR(ExpectBytes(node, node.Input(0)));
  const OperandInfo type = node.Type("output_type", OperandInfo{spec::kTensorUint8});
  NNHAL_ASSIGN_OR_RETURN(const Numeral word, BitsOfWord(type.type));
  const OperandId codes = node.Convert(node.Transpose(node.Input(0), packing.order), {spec::kI64});
  const OperandId bits = Split(node, Merge(node, codes, packing.group), packing.index);
  return node.Transpose(node.Convert(Merge(node, bits, word), type), packing.order);
}

Result Unpack(NodeLowering& node) {
  NNHAL_ASSIGN_OR_RETURN(const Packing packing, ReadPacking(node));
  NNHAL_ASSIGN_OR_RETURN(const Numeral word, BitsOfWord(node.Info(node.Input(0)).type));
  const Size count = node.InputSize(1);
  if (count.value.value_or(0) < 0) return InvalidArgument("count is negative: ", *count.value);
  const OperandId words = node.Convert(node.Transpose(node.Input(0), packing.order), {spec::kI64});
  const OperandId groups = Merge(node, Split(node, words, word), packing.index);
  const OperandId codes = Split(node, groups, packing.group, count);
  return node.Transpose(node.Convert(codes, {spec::kTensorUint8}), packing.order);
}

constexpr OperatorRule kRules[] = {
    {"Pack", Pack, 1, 0, "axis bits group_size output_type radix"},
    {"Unpack", Unpack, 2, 0, "axis bits group_size radix"},
};

}  // namespace

OperandId InBlocks(Emitter& to, OperandId x, int64_t length) {
  Sizes shape = to.Shape(x);
  if (shape.empty()) return to.Fail(InvalidArgument("a scalar has no blocks"));
  const Size count = to.Combine(kDiv, to.Combine(kAdd, shape.back(), length - 1), length);
  std::vector<importer::Margins> margins(shape.size());
  margins.back().after = to.Combine(kSub, to.Combine(kMul, count, length), shape.back());
  shape.back() = count;
  shape.emplace_back(length);
  return to.Reshape(importer::AddMargins(to, x, to.Scalar(x, 0), margins), shape);
}

OperandId UnpackRows(Emitter& to, OperandId bytes, int bits, const Size& count) {
  to.Fail(ExpectBytes(to, bytes));
  if (to.Rank(bytes) == 0) to.Fail(InvalidArgument("packed integers need an axis"));
  if (!to.status().ok()) return {};
  OperandInfo info = to.Info(bytes);
  const int64_t stored = info.dimensions.back() * (8 / bits);
  if (!to.IsConstant(bytes) || !count.value || *count.value > stored || *count.value < 1) {
    const OperandId wide = to.Convert(bytes, {spec::kI32});
    return to.Convert(Split(to, wide, {1 << bits, 8 / bits}, count), {info.type});
  }
  if (bits < 8) info.type = bits == 4 ? spec::kTensorUint4 : spec::kTensorUint2;
  const int64_t length = info.dimensions.back() = *count.value;
  ModelBuilder& builder = to.builder();
  if (length == stored) return builder.SharedConstant(info, builder, bytes);
  if (!to.Charge(info.byte_size())) return {};
  const ElementType element = ElementTypeOf(info.type);
  const std::byte* from = builder.ConstantBytes(bytes).data();
  std::vector<std::byte> kept(info.byte_size());
  for (int64_t i = 0, end = info.element_count(); i < end; ++i) {
    Checkpoint(10);
    StoreInteger(element, kept.data(), i,
                 LoadInteger(element, from, i / length * stored + i % length));
  }
  return builder.Constant(info, std::move(kept));
}

std::span<const OperatorRule> PackingRules() { return kRules; }

}  // namespace nnhal::onnx
