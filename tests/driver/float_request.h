#pragma once

#include <cstring>
#include <vector>

#include "hal/device.h"

namespace nnhal {

// A request with one float input and one float output, in one private pool.
struct FloatRequest {
  FloatRequest(const PreparedModel& model, const std::vector<float>& input, Dimensions shape,
               int64_t output_room)
      : input_bytes(std::ssize(input) * 4),
        pool(*Memory::CreatePrivate(input_bytes + output_room * 4)),
        validated(*ValidateRequest(
            {.inputs = {{.location = {.length = input_bytes}, .dimensions = std::move(shape)}},
             .outputs = {{.location = {.offset = input_bytes, .length = output_room * 4}}},
             .pools = {pool}},
            model.interface())) {
    std::memcpy(pool->data(), input.data(), input_bytes);
  }

  std::vector<float> Output() const {
    return {reinterpret_cast<const float*>(pool->data() + input_bytes),
            reinterpret_cast<const float*>(pool->data() + pool->size())};
  }

  const int64_t input_bytes;
  const std::shared_ptr<Memory> pool;
  const ValidatedRequest validated;
};

}  // namespace nnhal
