#include "client/import/common/weights.h"

#include <algorithm>
#include <cstring>
#include <utility>
#include <vector>

#include "hal/base/checkpoint.h"

namespace nnhal::importer {
namespace {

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

}  // namespace

OperandId TransposeWeights(Emitter& to, OperandId x, const Dimensions& order) {
  const OperandInfo info = to.Info(x);
  if (!to.IsConstant(x) || info.is_compressed() || info.channels() != nullptr ||
      info.rank() != std::ssize(order) || info.element_count() == 0) {
    return to.Transpose(x, order);
  }
  Dimensions shape;
  std::vector<Axis> axes;
  for (const int64_t axis : order) {
    const int64_t size = shape.emplace_back(info.dimensions[axis]);
    const int64_t stride = ElementCount(std::span(info.dimensions).subspan(axis + 1));
    if (size > 1) axes.push_back({size, stride});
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

}  // namespace nnhal::importer
