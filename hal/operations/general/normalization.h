// SOFTMAX, LOG_SOFTMAX and the norms. Each keeps its input's shape. An axis is counted from the
// front.
#pragma once

#include <cstdint>

#include "hal/operations/general/layout.h"

namespace nnhal {

// exp(beta * x) over its sum along the axis. LOG_SOFTMAX gives the logarithm of that.
struct SoftmaxParameters {
  int axis = 0;
  double beta = 1;  // Finite and above 0.
};

// LAYER_NORM is (x - mean) / sqrt(variance + epsilon) * gains + biases, along the last axis.
// RMS_NORM takes the mean as 0. The inputs are x, and the gains and biases, which have an element
// for each column and may be kNoTensor.
struct NormParameters {
  double epsilon = 0;
};

// x over the Euclidean length along the axis, or over epsilon if that is more. A slice of zeros
// stays zero.
struct L2NormalizationParameters {
  int axis = 0;
  double epsilon = 0;
};

// x / (bias + alpha * s)^beta, where s sums the squares within `radius` of x along the axis.
struct LocalResponseParameters {
  int axis = 0;
  int64_t radius = 0;
  double bias = 1;
  double alpha = 1;
  double beta = 1;
};

// gamma * (x - mean) / sqrt(variance + epsilon) + beta, over each channel of each image.
struct InstanceNormalizationParameters {
  ImageShape image;
  double gamma = 1;
  double beta = 0;
  double epsilon = 0;
};

}  // namespace nnhal
