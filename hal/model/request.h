// The arguments of one run as a client states them, unchecked.
#pragma once

#include <cstdint>
#include <memory>
#include <ostream>
#include <utility>
#include <vector>

#include "hal/base/memory.h"
#include "hal/model.h"
#include "hal/model/shape.h"

namespace nnhal {

class DriverBuffer;

enum class Direction : uint8_t { kInput, kOutput };
inline std::ostream& operator<<(std::ostream& stream, Direction direction) {
  return stream << (direction == Direction::kInput ? "input" : "output");
}

// Memory or a driver buffer. An argument in a driver buffer has no offset, length or padding.
struct RequestPool {
  RequestPool() = default;
  RequestPool(std::shared_ptr<Memory> pool) : memory(std::move(pool)) {}
  RequestPool(std::shared_ptr<const Memory> pool) : memory(std::move(pool)) {}
  RequestPool(std::shared_ptr<DriverBuffer> pool) : buffer(std::move(pool)) {}

  bool operator==(const RequestPool&) const = default;

  std::shared_ptr<const Memory> memory;
  std::shared_ptr<DriverBuffer> buffer;
};

struct RequestArgument {
  bool has_no_value = false;
  DataLocation location;
  Dimensions dimensions;  // Completes the model's shape. Empty if there is nothing to add.
  bool is_exact = false;  // As in DeclaredShape. An argument that is empty has a length of 0.

  DeclaredShape shape() const { return {dimensions, is_exact}; }
  bool operator==(const RequestArgument&) const = default;
};

struct Request {
  std::vector<RequestArgument> inputs;
  std::vector<RequestArgument> outputs;
  std::vector<RequestPool> pools;

  const std::vector<RequestArgument>& arguments(Direction direction) const {
    return direction == Direction::kInput ? inputs : outputs;
  }

  bool operator==(const Request&) const = default;
};

}  // namespace nnhal
