// Operands for the region and detection cases.
#pragma once

#include <cstdint>

#include "tests/vts/harness/random.h"
#include "tests/vts/harness/value.h"

namespace nnhal::vts {

// Real coordinates, in the encoding that goes with images or scores of `type`.
inline Value Coordinates(OperandType type, const Dimensions& shape, Numbers numbers = {},
                         OperandType quantized = OperandType::kTensorQuant16Asymm) {
  if (!IsQuantized(type)) return {OperandInfo{type, shape}, numbers};
  for (double& number : numbers) number *= 8;
  return {OperandInfo{quantized, shape, 0.125}, numbers};
}

// Boxes [x1, y1, x2, y2] that are not empty, with whole coordinates from 0 to `width` or `height`.
inline Numbers RandomBoxes(Random& random, int64_t count, int64_t width, int64_t height) {
  Numbers boxes;
  for (int64_t i = 0; i < count; ++i) {
    const int64_t x = random.Int(0, width - 1);
    const int64_t y = random.Int(0, height - 1);
    for (const int64_t value : {x, y, random.Int(x + 1, width), random.Int(y + 1, height)}) {
      boxes.push_back(static_cast<double>(value));
    }
  }
  return boxes;
}

// Indices below `batches`, with equal ones together.
inline Value RandomBatchIndices(Random& random, int64_t count, int64_t batches) {
  Numbers indices;
  for (int64_t i = 0, batch = 0; i < count; ++i) {
    if (random.Chance(0.3)) batch = random.Int(batch, batches - 1);
    indices.push_back(static_cast<double>(batch));
  }
  return I32({count}, indices);
}

}  // namespace nnhal::vts
