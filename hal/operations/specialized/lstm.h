// LSTM, UNIDIRECTIONAL_SEQUENCE_LSTM, BIDIRECTIONAL_SEQUENCE_LSTM, QUANTIZED_16BIT_LSTM and
// QUANTIZED_LSTM.
//
// QUANTIZED_16BIT_LSTM follows Android's test vectors, not the names of its inputs: a gate's
// weights, joined as [recurrent, input], multiply the values joined as [input, hidden state].
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "hal/operations/specialized/recurrence.h"

namespace nnhal {

enum Gate : uint8_t { kInputGate, kForgetGate, kCellGate, kOutputGate };
inline constexpr std::array kGates = {kInputGate, kForgetGate, kCellGate, kOutputGate};

// Something for each tensor of a gate. Each tensor has one row or element for each unit.
template <typename T>
struct GateTensors {
  T input_weights;
  T aux_weights;
  T recurrent_weights;
  T peephole_weights;  // They multiply the cell state. The cell gate has none.
  T norm_weights;      // They scale the sum after layer normalization, before the bias.
  T bias;
};

struct LstmCell {
  Pass pass;
  std::array<GateTensors<Slot>, kGates.size()> gates;
  Slot projection_weights = kAbsent;  // [output size, units].
  Slot projection_bias = kAbsent;

  // The input gate has no tensors, and is one minus the forget gate (CIFG).
  bool couples_gates() const { return gates[kInputGate].input_weights == kAbsent; }
  bool normalizes() const { return gates[kForgetGate].norm_weights != kAbsent; }
};

enum class LstmArithmetic : uint8_t {
  kFloat,
  kUint8,  // QUANTIZED_16BIT_LSTM.
  kInt8,   // QUANTIZED_LSTM and QUANTIZED_SEQUENCE_LSTM.
};

struct LstmParameters {
  LstmArithmetic arithmetic = LstmArithmetic::kFloat;
  std::vector<LstmCell> cells;  // Two if bidirectional.

  // Bounds on magnitudes. They are infinite where the model has 0.
  double cell_clip = 0;
  double projection_clip = 0;

  // An output of LSTM with no defined contents.
  Slot scratch = kAbsent;

  // In the quantized operations: the scale of each gate's sum on its way into layer normalization,
  // and the quantization of the cell's output on its way into the projection.
  std::array<double, kGates.size()> sum_scales = {};
  double hidden_scale = 0;
  int32_t hidden_zero_point = 0;
};

}  // namespace nnhal
