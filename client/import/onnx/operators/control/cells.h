// One step of RNN, GRU or LSTM, in one direction.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "client/import/onnx/operators/control/family.h"
#include "client/import/onnx/operators/math/real.h"

namespace nnhal::onnx {

struct GateFunction {
  Real operator()(Real x) const { return apply(x, alpha, beta); }

  std::string_view name;
  Real (*apply)(Real x, double alpha, double beta);
  double alpha = 0;
  double beta = 0;
};

// Those that the node's attributes name, or else `defaults`.
absl::StatusOr<std::vector<GateFunction>> ReadGateFunctions(NodeLowering& node,
                                                            std::vector<std::string> defaults);

struct Cell {
  Cell Inside(Region& region) const;

  Size units;
  OperandId weights;                   // For the hidden state: [gates * units, units].
  std::optional<OperandId> bias;       // For that product, unless it is in the input's.
  std::optional<OperandId> peepholes;  // [3 * units].
  std::span<const GateFunction> functions;
  double clip = kInfinity;
  bool couples_gates = false;        // LSTM's `input_forget`.
  bool linear_before_reset = false;  // GRU's.
};

// Each gives the next states, of which the hidden one is the first. `input` is the step's input,
// already multiplied by its weights: [batch, gates * units].
Operands RnnStep(const Cell& cell, Real input, const Operands& states);
Operands GruStep(const Cell& cell, Real input, const Operands& states);
Operands LstmStep(const Cell& cell, Real input, const Operands& states);

}  // namespace nnhal::onnx
