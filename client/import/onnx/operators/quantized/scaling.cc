#include "client/import/onnx/operators/quantized/scaling.h"

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "client/import/onnx/operators/math/real.h"
#include "hal/base/checkpoint.h"
#include "hal/model/elements.h"

namespace nnhal::onnx {
namespace {

using enum OperationType;

ElementType ElementOf(Emitter& to, OperandId x) { return ElementTypeOf(to.Info(x).type); }

bool IsSingle(const OperandInfo& info) { return IsFullyKnown(info) && info.element_count() == 1; }

// The shape of the scales for a tensor of `shape`. In both, 0 is not known.
Dimensions ShapeOfScales(Dimensions shape, int axis, int64_t block_size) {
  if (block_size == 0) return {shape[axis]};
  shape[axis] = DivideRoundingUp(shape[axis], block_size);
  return shape;
}

// Any plain numbers, also packed ones, in `type`.
OperandId AsNumbers(Emitter& to, OperandId x, OperandType type) {
  OperandInfo info = to.Info(x);
  if (info.is_compressed()) {
    info.scale = 1;
    x = to.builder().SharedConstant(info, to.builder(), x);
  }
  return to.Convert(x, {type});
}

// The scales or the zero points of `x`, as numbers of `type` that broadcast to it.
Real Spread(Emitter& to, OperandId given, OperandId x, const Scaling& scaling, OperandType type) {
  const OperandInfo info = to.Info(given);
  const OperandId values = AsNumbers(to, given, type);
  if (IsSingle(info) || to.HasRankZero(x)) return {to, to.Reshape(values, {})};
  if (scaling.block_size == 0 && to.Rank(values) > 1) return {to, values};
  const Sizes shape = to.Shape(x);
  const auto rank = static_cast<int>(shape.size());
  const absl::StatusOr<int> axis = rank == 1 ? 0 : NodeLowering::Axis(scaling.axis, rank);
  if (!axis.ok()) return {to, to.Fail(axis.status())};
  const Dimensions fitting = ShapeOfScales(Declared(shape).dimensions, *axis, scaling.block_size);
  if (!to.IsEmpty(x) && !MergeShapes({fitting}, info.shape())) {
    return {to, to.Fail(InvalidArgument("the scales and zero points must have shape ",
                                        ShapeText(fitting), ", got ", info))};
  }
  if (scaling.block_size > 0) {
    const OperandId blocks = WithScalar(to, kDiv, to.Iota(shape[*axis]), scaling.block_size);
    return {to, to.Gather(values, *axis, blocks)};
  }
  Sizes column(rank - *axis, 1);
  column[0] = -1;
  return {to, to.Reshape(values, column)};
}

// The scaling of `x`, if it is constant and fits. One scale is for the whole tensor.
std::optional<ChannelQuantization> ReadConstant(Emitter& to, OperandId x, const Scaling& scaling) {
  const OperandInfo info = to.Info(x);
  const int rank = info.rank();
  ChannelQuantization read;
  int64_t count = 1;
  for (const std::optional<OperandId>& given : {scaling.scale, scaling.zero_point}) {
    if (!given) continue;
    if (!to.IsConstant(*given)) return std::nullopt;
    const OperandInfo values = to.Info(*given);
    if (IsSingle(values)) continue;
    const absl::StatusOr<int> axis = rank == 1 ? 0 : NodeLowering::Axis(scaling.axis, rank);
    if (!to.IsConstant(x) || !axis.ok() ||
        values.dimensions != ShapeOfScales(info.dimensions, *axis, scaling.block_size)) {
      return std::nullopt;
    }
    read = {.axis = *axis, .block_size = static_cast<int32_t>(scaling.block_size)};
    count = values.element_count();
  }
  if (count == 0 || !to.Charge(count * (scaling.zero_point ? 8 : 4))) return std::nullopt;
  const auto load = [&]<typename T>(OperandId given, std::vector<T>& values) {
    const ElementType element = ElementOf(to, given);
    const std::byte* bytes = to.builder().ConstantBytes(given).data();
    const int64_t step = IsSingle(to.Info(given)) ? 0 : 1;
    values.resize(count);
    Checkpoint(count);
    for (int64_t i = 0; i < count; ++i) {
      values[i] = static_cast<T>(LoadElement(element, bytes, i * step));
    }
  };
  read.scales.resize(count, 1);
  if (scaling.scale) load(*scaling.scale, read.scales);
  if (scaling.zero_point) load(*scaling.zero_point, read.zero_points);
  if (std::ranges::count(read.zero_points, 0) == count) read.zero_points = {};
  const auto is_finite = [](float scale) { return std::isfinite(scale); };
  const bool is_valid = count > 1 ? std::ranges::all_of(read.scales, is_finite)
                                  : std::isnormal(read.scales[0]) && read.scales[0] > 0;
  return is_valid ? std::optional(std::move(read)) : std::nullopt;
}

// NNAPI's type if it has one for that, and otherwise that of compressed weights.
OperandInfo EncodingOf(OperandType type, ChannelQuantization read) {
  if (read.scales.size() == 1) {
    if (type == spec::kTensorInt8) type = spec::kQS8;
    if (type == spec::kTensorUint8) type = spec::kQU8;
    return {type, {}, read.scales[0], read.zero_points.empty() ? 0 : read.zero_points[0]};
  }
  const bool is_symmetric = type == spec::kTensorInt8 && read.block_size == 0 &&
                            read.zero_points.empty() && std::ranges::min(read.scales) > 0;
  return {.type = is_symmetric ? spec::kQPerChannel : type, .extra_params = std::move(read)};
}

absl::Status ExpectFloat(OperandType type, std::string_view what) {
  if (IsFloat(ElementTypeOf(type))) return absl::OkStatus();
  return InvalidArgument(what, " must be a type of floats, got ", ElementTypeOf(type));
}

bool Check(Emitter& to, const Scaling& scaling, OperandType stored) {
  if (scaling.block_size < 0 || scaling.block_size > kMaxDimension) {
    to.Fail(InvalidArgument("block_size is out of range: ", scaling.block_size));
  }
  if (scaling.zero_point && Unpacked(to.Info(*scaling.zero_point).type) != Unpacked(stored)) {
    to.Fail(InvalidArgument("the zero point of ", ElementTypeOf(stored), " cannot be ",
                            ElementOf(to, *scaling.zero_point)));
  }
  if (scaling.scale && !IsFloat(ElementOf(to, *scaling.scale)) &&
      to.Info(*scaling.scale).type != spec::kI32) {
    to.Fail(InvalidArgument("a scale cannot be ", ElementOf(to, *scaling.scale)));
  }
  return to.status().ok();
}

// Training leaves weights as floats before a QuantizeLinear. They must become a constant.
OperandId QuantizeConstant(Emitter& to, OperandId x, const ChannelQuantization& read,
                           OperandType type) {
  const OperandInfo info = {Unpacked(type), to.Info(x).dimensions};
  if (!to.Charge(info.byte_size())) return {};
  const auto [lowest, highest] = RangeOf(ElementTypeOf(type));
  const std::byte* reals = to.builder().ConstantBytes(x).data();
  std::vector<std::byte> bytes(info.byte_size());
  for (int64_t i = 0, count = info.element_count(); i < count; ++i) {
    Checkpoint(10);
    const int64_t own = read.scales.size() > 1 ? read.ScaleIndex(info.dimensions, i) : 0;
    const double stored = double{std::nearbyint(LoadAs<float>(reals, i) / read.scales[own])} +
                          (read.zero_points.empty() ? 0 : read.zero_points[own]);
    StoreElement(ElementTypeOf(info.type), bytes.data(), i, std::clamp(stored, lowest, highest));
  }
  return to.builder().Constant(info, std::move(bytes));
}

}  // namespace

std::optional<OperandId> OptionalInput(NodeLowering& node, size_t i) {
  return node.HasInput(i) ? std::optional(node.Input(i)) : std::nullopt;
}

Scaling ScalingAt(NodeLowering& node, size_t i, int64_t axis) {
  return {node.Input(i), OptionalInput(node, i + 1), axis};
}

OperandId Centered(Emitter& to, OperandId x, const Scaling& scaling, OperandType type) {
  if (!Check(to, scaling, to.Info(x).type)) return {};
  if (!scaling.zero_point) return AsNumbers(to, x, type);
  const auto known = to.NoteOn(x).centered;
  if (known && known->first.index == scaling.zero_point->index && type == spec::kF32) {
    return known->second;
  }
  const Real numbers(to, AsNumbers(to, x, type));
  return (numbers - Spread(to, *scaling.zero_point, x, scaling, type)).id();
}

OperandId Dequantize(Emitter& to, OperandId x, const Scaling& scaling, OperandType type) {
  const OperandType stored = to.Info(x).type;
  to.Fail(ExpectIntegers(to, x, 32, "a quantized input"));
  to.Fail(ExpectFloat(type, "the result's type"));
  if (!Check(to, scaling, stored)) return {};
  if (BitWidth(ElementTypeOf(stored)) <= 8 && !to.IsEmpty(x)) {
    if (std::optional<ChannelQuantization> read = ReadConstant(to, x, scaling)) {
      return to.Convert(to.Reinterpret(x, EncodingOf(stored, *std::move(read))), {type});
    }
  }
  Real real(to, Centered(to, x, scaling, spec::kF32));
  if (scaling.scale) real = real * Spread(to, *scaling.scale, x, scaling, spec::kF32);
  return real.As(type).id();
}

OperandId Quantize(Emitter& to, OperandId x, const Scaling& scaling, OperandType type,
                   OperandType precision) {
  if (!IsInteger(ElementTypeOf(type)) || BitWidth(ElementTypeOf(type)) > 16) {
    return to.Fail(InvalidArgument("it cannot quantize to ", ElementTypeOf(type)));
  }
  to.Fail(ExpectFloat(precision, "the precision"));
  if (!Check(to, scaling, type)) return {};
  const std::optional<ChannelQuantization> read = ReadConstant(to, x, scaling);
  if (read && to.IsConstant(x) && to.Info(x).type == spec::kF32 && precision == spec::kF32) {
    return QuantizeConstant(to, x, *read, type);
  }
  const bool has_one_scale = read && read->scales.size() == 1;
  const Real dividend(to, AsNumbers(to, x, precision));
  const Real quotient = has_one_scale
                            ? dividend / read->scales[0]
                            : dividend / Spread(to, *scaling.scale, x, scaling, precision);
  Real steps = quotient.Apply(built_in::kRound).As(spec::kF32);
  // Devices round ties as they like, so QUANTIZE gets values that are whole steps already.
  if (has_one_scale && BitWidth(ElementTypeOf(type)) == 8) {
    return to.Reinterpret(to.Convert((steps * read->scales[0]).id(), EncodingOf(type, *read)),
                          {type});
  }
  if (scaling.zero_point) steps = steps + Spread(to, *scaling.zero_point, x, scaling, spec::kF32);
  const auto [lowest, highest] = RangeOf(ElementTypeOf(type));
  return to.Convert(Clamp(to, steps.id(), lowest, highest), {Unpacked(type)});
}

OperandType Unpacked(OperandType type) {
  if (!IsPacked(ElementTypeOf(type))) return type;
  return RangeOf(ElementTypeOf(type)).lowest < 0 ? spec::kTensorInt8 : spec::kTensorUint8;
}

absl::Status ExpectIntegers(Emitter& to, OperandId x, int bits, std::string_view what) {
  NNHAL_RETURN_IF_ERROR(to.status());
  const ElementType element = ElementOf(to, x);
  if (IsInteger(element) && BitWidth(element) <= bits) return absl::OkStatus();
  return InvalidArgument(what, " must have integers of at most ", bits, " bits, got ", element);
}

}  // namespace nnhal::onnx
