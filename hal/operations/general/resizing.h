// RESIZE. It has one input, an image with some pixels.
#pragma once

#include <cstdint>

#include "hal/operations/general/layout.h"

namespace nnhal {

enum class PixelAlignment : uint8_t {
  kFirstPixel,  // The centers of the first pixels coincide.
  kCorners,     // Those of the last pixels do too.
  kHalfPixel,   // The outer edges of the images coincide.
};

// Where an output coordinate lies in the input. Positions are computed in single precision, as the
// frameworks that train models do, since a different rounding would pick a different pixel.
struct ResizeAxis {
  int64_t input_size = 1;
  int64_t output_size = 1;
  PixelAlignment alignment = PixelAlignment::kFirstPixel;

  // The input coordinates on either side, and the weight of the second.
  struct Neighbors {
    int64_t first;
    int64_t second;
    double weight;
  };
  Neighbors Between(int64_t coordinate) const;

  int64_t Nearest(int64_t coordinate) const;
};

enum class Interpolation : uint8_t { kBilinear, kNearest };

struct ResizeParameters {
  Interpolation interpolation = Interpolation::kBilinear;
  ResizeAxis y;
  ResizeAxis x;
  ImageShape input;
  ImageShape output;
};

}  // namespace nnhal
