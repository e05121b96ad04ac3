// CAST and CONVERT.
//
// CONVERT keeps each real number, and changes how it is stored: it quantizes, dequantizes or
// requantizes. CAST converts stored values, and ignores scales and zero points. From a float to an
// integer it rounds toward zero and saturates, and NaN gives 0. To a boolean it tests for zero.
#pragma once

namespace nnhal {

struct CastParameters {
  // From one integer type to another it keeps the low bits, as C and NumPy do. NNAPI's saturates.
  bool wraps = true;
};

}  // namespace nnhal
