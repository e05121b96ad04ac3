// PAD. With a constant it pads with the real number 0, unless it has a second input: one element,
// which for a quantized tensor is the stored integer.
#pragma once

#include <cstdint>

#include "hal/operations/resolver.h"

namespace nnhal {

enum class PadMode : int32_t {
  kConstant = -1,
  kReflect = 0,    // c b | a b c | b a
  kSymmetric = 1,  // b a | a b c | c b
};

// How many elements are added at each end of each axis. None is negative.
struct PadParameters {
  Dimensions before;
  Dimensions after;
  PadMode mode = PadMode::kConstant;
};

// Reads the parameter "paddings", which has a row of two sizes for each of `axes`.
absl::StatusOr<PadParameters> ReadPaddings(const Resolver& resolver, int axes);

}  // namespace nnhal
