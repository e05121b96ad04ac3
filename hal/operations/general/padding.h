// PAD, PAD_V2 and MIRROR_PAD. PAD pads with the real number 0. PAD_V2 has a second input, the
// scalar to pad with, which for a quantized tensor is the stored integer.
#pragma once

#include <cstdint>

#include "hal/operations/resolver.h"

namespace nnhal {

enum class MirrorMode : int32_t {
  kReflect = 0,    // c b | a b c | b a
  kSymmetric = 1,  // b a | a b c | c b
};

// How many elements are added at each end of each axis. None is negative.
struct PadParameters {
  Dimensions before;
  Dimensions after;
  MirrorMode mode = MirrorMode::kReflect;  // For MIRROR_PAD.
};

// Reads the parameter "paddings", which has a row of two sizes for each of `axes`.
absl::StatusOr<PadParameters> ReadPaddings(const Resolver& resolver, int axes);

}  // namespace nnhal
