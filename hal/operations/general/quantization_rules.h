// Rules on scales and zero points that several families share. Each passes for float operands.
#pragma once

#include <cstdint>
#include <string_view>

#include "hal/operations/arguments.h"

namespace nnhal {

// The bias has the scale of the input times that of the weights, or 0 with per-channel weights.
absl::Status CheckBiasScale(const Arguments& arguments, std::string_view input,
                            std::string_view weights, std::string_view bias);

// The first output has this scale and zero point. The zero point is given for the unsigned type,
// and is 128 lower for the signed one.
absl::Status CheckOutputQuantization(const Arguments& arguments, float scale,
                                     int32_t unsigned_zero_point);

}  // namespace nnhal
