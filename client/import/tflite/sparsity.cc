#include "client/import/tflite/sparsity.h"

#include <algorithm>
#include <numeric>

#include "hal/base/status.h"

namespace nnhal::tflite {
namespace {

struct Axis {
  int64_t size = 0;
  int64_t stride = 0;  // In bytes of the dense tensor.
};

// The axis that each level steps along.
absl::StatusOr<std::vector<Axis>> AxesOfLevels(const Sparsity& sparsity, const OperandInfo& info) {
  const size_t rank = info.dimensions.size();
  const size_t count = rank + std::min(sparsity.block_axes.size(), rank);
  std::vector<int32_t> in_order(count);
  std::iota(in_order.begin(), in_order.end(), 0);
  if (sparsity.block_axes.size() > rank || sparsity.levels.size() != count ||
      !std::ranges::is_permutation(sparsity.order, in_order)) {
    return InvalidArgument("its levels must name each of ", count, " axes once");
  }
  std::vector<Axis> axes(count);
  int64_t stride = info.element_size();
  for (size_t axis = rank; axis-- > 0; stride *= info.dimensions[axis]) {
    axes[axis] = {info.dimensions[axis], stride};
  }
  for (size_t level = 0; level < count; ++level) {
    const auto inner = static_cast<size_t>(sparsity.order[level]);
    if (inner < rank) continue;
    const auto outer = static_cast<size_t>(sparsity.block_axes[inner - rank]);
    const int64_t block = sparsity.levels[level].size;
    if (outer >= rank || block < 1 || axes[outer].size % block != 0) {
      return InvalidArgument("the blocks of level ", level, " do not divide an axis of ",
                             ShapeText(info.dimensions));
    }
    axes[inner] = {block, axes[outer].stride};
    axes[outer] = {axes[outer].size / block, axes[outer].stride * block};
  }
  std::vector<Axis> by_level;
  by_level.reserve(count);
  for (const int32_t axis : sparsity.order) by_level.push_back(axes[axis]);
  return by_level;
}

// How many entries a level has in all, below the `parents` entries of the level above.
absl::StatusOr<int64_t> CountEntries(const Sparsity::Level& level, int64_t size, int64_t parents) {
  if (level.is_dense) return parents * size;
  const std::vector<int32_t>& segments = level.segments;
  const std::vector<int32_t>& indices = level.indices;
  if (std::ssize(segments) != parents + 1 || segments.front() != 0 ||
      segments.back() != std::ssize(indices) || !std::ranges::is_sorted(segments) ||
      std::ssize(indices) > parents * size) {
    return InvalidArgument("its segments must divide ", indices.size(), " indices into ", parents,
                           " runs of at most ", size);
  }
  for (const int32_t index : indices) {
    if (index < 0 || index >= size) {
      return InvalidArgument("an index must be 0 to ", size - 1, ", got ", index);
    }
  }
  return std::ssize(indices);
}

// Walks the tree of entries, whose leaves are the stored elements in order.
struct Expansion {
  void Visit(size_t depth, int64_t entry, std::byte* place) const {
    if (depth == axes.size()) {
      std::copy_n(stored + entry * element_size, element_size, place);
      return;
    }
    const Sparsity::Level& level = levels[depth];
    const auto [size, stride] = axes[depth];
    const int64_t first = level.is_dense ? entry * size : level.segments[entry];
    const int64_t end = level.is_dense ? first + size : level.segments[entry + 1];
    for (int64_t child = first; child < end; ++child) {
      const int64_t index = level.is_dense ? child - first : level.indices[child];
      Visit(depth + 1, child, place + index * stride);
    }
  }

  std::span<const Sparsity::Level> levels;
  std::span<const Axis> axes;
  const std::byte* stored;
  int64_t element_size;
};

}  // namespace

absl::StatusOr<std::vector<std::byte>> Densify(const Sparsity& sparsity,
                                               std::span<const std::byte> stored,
                                               const OperandInfo& info) {
  NNHAL_ASSIGN_OR_RETURN(const std::vector<Axis> axes, AxesOfLevels(sparsity, info));
  int64_t entries = 1;
  for (size_t i = 0; i < axes.size(); ++i) {
    NNHAL_ASSIGN_OR_RETURN(entries, CountEntries(sparsity.levels[i], axes[i].size, entries),
                           "level ", i);
  }
  if (const int64_t size = entries * info.element_size(); size != std::ssize(stored)) {
    return InvalidArgument("needs ", size, " bytes of data, got ", stored.size());
  }
  std::vector<std::byte> dense(info.byte_size());
  Expansion{sparsity.levels, axes, stored.data(), info.element_size()}.Visit(0, 0, dense.data());
  return dense;
}

}  // namespace nnhal::tflite
