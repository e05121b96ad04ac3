// The activations that other operators also apply, by name.
#pragma once

#include "client/import/onnx/operators/math/real.h"

namespace nnhal::onnx {

// An infinite limit costs nothing.
Real Clip(Real x, double lowest, double highest);

Real Elu(Real x, double alpha);
Real HardSigmoid(Real x, double alpha, double beta);
Real LeakyRelu(Real x, double alpha);
Real Softsign(Real x);
Real ThresholdedRelu(Real x, double alpha);

}  // namespace nnhal::onnx
