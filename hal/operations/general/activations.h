// The activation functions.
//
//   CLAMP   has only the node's activation: it is RELU, RELU1 or RELU6
//   SILU    x * logistic(x)
//   PRELU   has alpha as its second input, which broadcasts with the first
//   TABLE   any function from one 8-bit element to another. Only a pass makes it
#pragma once

#include <array>
#include <cstdint>
#include <memory>

namespace nnhal {

// max(0, x) + min(0, alpha * (exp(x) - 1))
struct EluParameters {
  double alpha = 1;
};

struct GeluParameters {
  bool approximate = false;  // With tanh, in place of the error function.
};

struct TableParameters {
  using Table = std::array<uint8_t, 256>;  // From the input's byte to the output's.
  std::shared_ptr<const Table> table;
};

}  // namespace nnhal
