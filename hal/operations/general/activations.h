// RELU, RELU1, RELU6, LOGISTIC, TANH, ELU, HARD_SWISH and PRELU. Only ELU has parameters. PRELU's
// alpha is its node's second input, which broadcasts with the first.
#pragma once

namespace nnhal {

// max(0, x) + min(0, alpha * (exp(x) - 1))
struct EluParameters {
  double alpha = 1;
};

}  // namespace nnhal
