#include "client/import/common/weights.h"

#include <algorithm>
#include <cstring>
#include <optional>
#include <utility>
#include <vector>

#include "hal/base/checkpoint.h"

namespace nnhal::importer {
namespace {

constexpr int64_t kBytesPerScale = sizeof(float) + sizeof(int32_t);  // With its zero point.

// One axis of the result, with the distance between its elements in the source.
struct Axis {
  int64_t size;
  int64_t stride;
};

template <size_t kWidth>
std::byte* Copy(std::span<const Axis> axes, const std::byte* from, std::byte* to) {
  const auto [size, stride] = axes.front();
  Checkpoint(size);
  for (int64_t i = 0; i < size; ++i, from += stride * kWidth) {
    if (axes.size() > 1) {
      to = Copy<kWidth>(axes.subspan(1), from, to);
    } else {
      std::memcpy(std::exchange(to, to + kWidth), from, kWidth);
    }
  }
  return to;
}

// The constant that `x` is or stands for, if its elements fill bytes and have no blocks of scales.
std::optional<OperandId> StoredWeights(Emitter& to, OperandId x) {
  x = to.NoteOn(x).expanded_from.value_or(x);
  if (!to.IsConstant(x)) return std::nullopt;
  const OperandInfo info = to.Info(x);
  const bool has_blocks = info.channels() != nullptr && info.channels()->block_size > 0;
  if (has_blocks || IsPacked(ElementTypeOf(info.type)) || info.element_count() == 0) {
    return std::nullopt;
  }
  return x;
}

OperandId TransposeConstant(Emitter& to, OperandId x, const Dimensions& order) {
  OperandInfo info = to.Info(x);
  Dimensions shape;
  std::vector<Axis> axes;
  for (const int64_t axis : order) {
    const int64_t size = shape.emplace_back(info.dimensions[axis]);
    const int64_t stride = ElementCount(std::span(info.dimensions).subspan(axis + 1));
    if (size > 1) axes.push_back({size, stride});
  }
  if (auto* channels = std::get_if<ChannelQuantization>(&info.extra_params)) {
    if (!to.Charge(std::ssize(channels->scales) * kBytesPerScale)) return {};
    channels->axis = static_cast<int32_t>(std::ranges::find(order, channels->axis) - order.begin());
  }
  ModelBuilder& builder = to.builder();
  if (std::ranges::is_sorted(axes, std::greater(), &Axis::stride)) {
    return builder.SharedConstant(info.WithShape(shape), builder, x);
  }
  if (!to.Charge(info.byte_size())) return {};
  std::vector<std::byte> bytes(info.byte_size());
  const int64_t width = info.element_size();
  const auto copy = width == 1 ? Copy<1> : width == 2 ? Copy<2> : width == 4 ? Copy<4> : Copy<8>;
  copy(axes, builder.ConstantBytes(x).data(), bytes.data());
  return builder.Constant(info.WithShape(shape), std::move(bytes));
}

}  // namespace

OperandId TransposeWeights(Emitter& to, OperandId x, const Dimensions& order) {
  const std::optional<OperandId> stored = StoredWeights(to, x);
  if (!stored || to.Info(x).rank() != std::ssize(order)) return to.Transpose(x, order);
  const OperandId transposed = TransposeConstant(to, *stored, order);
  return to.IsConstant(x) ? transposed : to.Convert(transposed, to.Encoding(x));
}

OperandId InsertWeightAxis(Emitter& to, OperandId x, int axis) {
  const std::optional<OperandId> stored = StoredWeights(to, x);
  Sizes shape = to.Shape(x);
  if (!to.status().ok()) return {};
  shape.insert(shape.begin() + axis, 1);
  if (!stored) return to.Reshape(x, shape);
  OperandInfo info = Shaped(to.Info(*stored), shape);
  if (auto* channels = std::get_if<ChannelQuantization>(&info.extra_params)) {
    if (!to.Charge(std::ssize(channels->scales) * kBytesPerScale)) return {};
    if (channels->axis >= axis) ++channels->axis;
  }
  const OperandId reshaped = to.builder().SharedConstant(info, to.builder(), *stored);
  return to.IsConstant(x) ? reshaped : to.Convert(reshaped, to.Encoding(x));
}

}  // namespace nnhal::importer
