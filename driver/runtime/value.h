#pragma once

#include <cstdint>

#include "driver/runtime/buffer_pool.h"
#include "driver/runtime/stored_buffer.h"
#include "hal/graph/buffer.h"
#include "hal/model/shape.h"

namespace nnhal::driver {

// An operand during a run. No value is overwritten while it is needed, so passing one on copies
// nothing.
struct Value {
  bool omitted = false;
  Dimensions dimensions;
  Binding binding;
  PooledBuffer storage;  // Unless the memory is a client's pool or a constant.

  // For one of the request's outputs: the size of the client's buffer. If the result fits, it is
  // computed at `binding`, where that is set. Otherwise it gets memory of its own.
  int64_t room = INT64_MAX;

  // For an output that goes to a driver buffer, and is yet to be computed.
  StoredBuffer::Writing* destination = nullptr;

  Staging staging = Staging::kNone;  // Of the memory that it gets, if it is yet to be computed.
};

}  // namespace nnhal::driver
