#include "hal/model/shape.h"

#include <algorithm>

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
                             " is above the limit of ", kMaxOperandBytes, " bytes");
    }
  }
  return ElementSize(type) * ElementCount(dimensions);
}

bool IsFullyKnown(OperandType type, std::span<const int64_t> declared) {
  if (declared.empty()) return !IsTensor(type);
  return std::ranges::find(declared, 0) == declared.end();
}

std::optional<Dimensions> MergeShapes(std::span<const int64_t> a, std::span<const int64_t> b) {
  if (a.empty()) return Dimensions(b.begin(), b.end());
  Dimensions merged(a.begin(), a.end());
  if (b.empty()) return merged;
  if (a.size() != b.size()) return std::nullopt;
  for (size_t axis = 0; axis < a.size(); ++axis) {
    if (a[axis] == 0) merged[axis] = b[axis];
    if (b[axis] != 0 && b[axis] != merged[axis]) return std::nullopt;
  }
  return merged;
}

bool Satisfies(std::span<const int64_t> resolved, std::span<const int64_t> declared) {
  return declared.empty() || std::ranges::equal(resolved, declared, [](int64_t is, int64_t said) {
           return said == 0 || said == is;
         });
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
