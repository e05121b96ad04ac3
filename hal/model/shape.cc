#include "hal/model/shape.h"

#include <algorithm>
#include <utility>

#include "hal/base/byte_size.h"
#include "hal/base/status.h"
#include "hal/limits.h"

namespace nnhal {

int64_t ElementCount(std::span<const int64_t> dimensions) {
  int64_t count = 1;
  for (const int64_t dimension : dimensions) count *= dimension;
  return count;
}

absl::StatusOr<int64_t> CheckedByteSize(OperandType type, std::span<const int64_t> dimensions) {
  if (std::ssize(dimensions) > kMaxRank) {
    return InvalidArgument("rank ", dimensions.size(), " is above the limit of ", kMaxRank);
  }
  int64_t size_without_zeros = std::max<int64_t>(ElementSize(type), 1);
  for (const int64_t dimension : dimensions) {
    if (dimension < 0 || dimension > kMaxDimension) {
      return InvalidArgument("shape ", ShapeText(dimensions), " has a dimension outside 0 to ",
                             kMaxDimension);
    }
    size_without_zeros *= std::max<int64_t>(dimension, 1);
    if (size_without_zeros > kMaxOperandBytes) {
      return InvalidArgument("a ", type, " of shape ", ShapeText(dimensions),
                             " is above the limit of ", SizeText(kMaxOperandBytes));
    }
  }
  return ByteSize(ElementTypeOf(type), ElementCount(dimensions));
}

DeclaredShape DeclaredShape::Exactly(Dimensions resolved) {
  const bool is_exact = NeedsToBeExact(resolved);
  return {std::move(resolved), is_exact};
}

bool NeedsToBeExact(std::span<const int64_t> resolved) {
  return resolved.empty() || std::ranges::find(resolved, 0) != resolved.end();
}

std::optional<DeclaredShape> MergeShapes(const DeclaredShape& a, const DeclaredShape& b) {
  if (a.is_exact) return Satisfies(a.dimensions, b) ? std::optional(a) : std::nullopt;
  if (b.is_exact) return MergeShapes(b, a);
  if (!a.has_rank()) return b;
  if (!b.has_rank()) return a;
  if (a.dimensions.size() != b.dimensions.size()) return std::nullopt;
  DeclaredShape merged = a;
  for (size_t axis = 0; axis < a.dimensions.size(); ++axis) {
    int64_t& size = merged.dimensions[axis];
    if (size == 0) size = b.dimensions[axis];
    if (b.dimensions[axis] != 0 && b.dimensions[axis] != size) return std::nullopt;
  }
  return merged;
}

bool Satisfies(std::span<const int64_t> resolved, const DeclaredShape& declared) {
  const auto allows = [&](int64_t is, int64_t said) {
    return said == is || (said == 0 && !declared.is_exact);
  };
  return !declared.has_rank() || std::ranges::equal(resolved, declared.dimensions, allows);
}

absl::StatusOr<Dimensions> BroadcastShapes(std::span<const int64_t> a, std::span<const int64_t> b) {
  Dimensions result(std::max(a.size(), b.size()));
  for (size_t back = 1; back <= result.size(); ++back) {
    const int64_t from_a = back <= a.size() ? a[a.size() - back] : 1;
    const int64_t from_b = back <= b.size() ? b[b.size() - back] : 1;
    if (from_a != from_b && from_a != 1 && from_b != 1) {
      return InvalidArgument("shapes ", ShapeText(a), " and ", ShapeText(b), " do not broadcast");
    }
    result[result.size() - back] = from_a == 1 ? from_b : from_a;
  }
  return result;
}

int64_t BroadcastIndex(std::span<const int64_t> whole, std::span<const int64_t> part,
                       int64_t index) {
  int64_t result = 0;
  int64_t stride = 1;
  for (size_t back = 1; back <= part.size(); ++back) {
    const int64_t size = whole[whole.size() - back];
    if (part[part.size() - back] != 1)
      result += index % size * std::exchange(stride, stride * size);
    index /= size;
  }
  return result;
}

std::string ShapeText(std::span<const int64_t> dimensions) {
  constexpr size_t kMostShown = size_t{2} * kMaxRank;
  std::string text = "[";
  for (size_t axis = 0; axis < std::min(dimensions.size(), kMostShown); ++axis) {
    if (axis > 0) text += ", ";
    text += std::to_string(dimensions[axis]);
  }
  return text + (dimensions.size() > kMostShown ? ", ...]" : "]");
}

}  // namespace nnhal
