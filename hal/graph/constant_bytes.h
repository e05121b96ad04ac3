// Values for Tensor::constant that belong to no model.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "hal/graph/graph.h"

namespace nnhal {

// Never null, even if `size` is 0.
inline std::shared_ptr<std::byte> CopyOfBytes(const void* bytes, int64_t size) {
  const auto copy = std::make_shared<std::vector<std::byte>>(std::max<int64_t>(size, 1));
  std::copy_n(static_cast<const std::byte*>(bytes), size, copy->data());
  return {copy, copy->data()};
}

// T is how `type` is stored.
template <typename T>
Tensor ScalarConstant(ElementType type, T value) {
  return {{type}, CopyOfBytes(&value, sizeof(value))};
}

}  // namespace nnhal
