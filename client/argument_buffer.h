#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <utility>

#include "hal/base/memory.h"
#include "hal/device/driver_buffer.h"
#include "hal/model/shape.h"

namespace nnhal {

// One argument of a run, in the caller's own memory or in a driver buffer.
template <typename Byte>
struct ArgumentBuffer {
  // All of `shared`, which the daemon uses in place.
  static ArgumentBuffer In(std::shared_ptr<const Memory> shared, Dimensions shape = {}) {
    return {std::span(shared->data(), shared->size()), std::move(shape), std::move(shared)};
  }
  static ArgumentBuffer In(std::shared_ptr<DriverBuffer> buffer, Dimensions shape = {}) {
    ArgumentBuffer argument;
    argument.dimensions = std::move(shape);
    argument.driver_buffer = std::move(buffer);
    return argument;
  }

  // A tensor whose shape is resolved, so that it may have rank 0 or be empty.
  static ArgumentBuffer Exactly(std::span<Byte> bytes, Dimensions resolved) {
    const bool is_exact = NeedsToBeExact(resolved);
    return {.bytes = bytes, .dimensions = std::move(resolved), .is_exact = is_exact};
  }

  std::span<Byte> bytes;  // Empty if the argument is omitted, empty, or in a driver buffer.
  Dimensions dimensions;  // Completes the model's shape. Empty if there is nothing to add.

  // The shared memory that `bytes` lie in, if any. Other bytes are copied at each run.
  std::shared_ptr<const Memory> memory;
  std::shared_ptr<DriverBuffer> driver_buffer;

  // As in DeclaredShape. With no bytes an argument is omitted, unless this or the model says that
  // it is empty.
  bool is_exact = false;

  bool is_copied() const { return !bytes.empty() && memory == nullptr; }
};
using InputBuffer = ArgumentBuffer<const std::byte>;
using OutputBuffer = ArgumentBuffer<std::byte>;

}  // namespace nnhal
