// DFT, the discrete Fourier transform along one axis. The last axis of its input and its output has
// a real part, or a real and an imaginary part.
#pragma once

#include <cstdint>

namespace nnhal {

struct DftParameters {
  int axis = 0;
  int64_t length = 1;    // Of the signal. The input is cut to fit, or goes on with zeros.
  bool inverse = false;  // It then divides by the length.

  // The spectrum stops after frequency length / 2. The rest mirrors that if the signal is real, so
  // the inverse gives real numbers.
  bool one_sided = false;
};

}  // namespace nnhal
