#pragma once

#include <cstddef>
#include <span>
#include <utility>
#include <vector>

#include "hal/model/operand_info.h"

namespace nnhal {

// A value that owns its bytes: an input or output of CompiledModel::Run. Its shape is resolved,
// so a size of 0 makes it empty, and a tensor with no dimensions has rank 0.
struct Array {
  OperandInfo info;
  std::vector<std::byte> bytes;

  // Array::Of<float>(Float32Tensor({2}), {1, 2}). T is the element type as it is stored.
  template <typename T>
  static Array Of(OperandInfo info, const std::vector<T>& values) {
    const std::span<const std::byte> stored = std::as_bytes(std::span(values));
    return {std::move(info), {stored.begin(), stored.end()}};
  }

  template <typename T>
  std::span<const T> values() const {
    return {reinterpret_cast<const T*>(bytes.data()), bytes.size() / sizeof(T)};
  }
};

}  // namespace nnhal
