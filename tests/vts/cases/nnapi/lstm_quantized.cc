// QUANTIZED_16BIT_LSTM and QUANTIZED_LSTM. With a cell state in steps of 2^-11, any sound sigmoid
// and tanh give the same answers. All weights are in steps of 1/32, and inputs in steps of 1/128.
#include <cmath>

#include "hal/operations/built_in_types.h"
#include "tests/vts/cases/families.h"
#include "tests/vts/cases/nnapi/lstm.h"

namespace nnhal::vts::lstm {
namespace {

Value Unsigned(const Dimensions& shape, const Numbers& numbers) {
  return QU8(shape, 0x1p-7, 128, numbers);
}
Value Signed(const Dimensions& shape, const Numbers& numbers) {
  return QS8(shape, 0x1p-7, 5, numbers);
}
Value CellState(const Dimensions& shape, const Numbers& numbers) {
  return QSymm16(shape, 0x1p-11, numbers);
}

Value SignedZeros(Role role, const Dimensions& shape) {
  if (role == Role::kMatrix) return QSymm8(shape, 0x1p-5, {0});
  if (role == Role::kBias) return Bias(shape, 0x1p-12, {0});
  return role == Role::kHiddenState ? Signed(shape, {5}) : CellState(shape, {0});
}

Value UnsignedZeros(Role role, const Dimensions& shape) {
  if (role == Role::kMatrix) return QU8(shape, 0x1p-5, 100, {100});
  return role == Role::kHiddenState ? Unsigned(shape, {128}) : SignedZeros(role, shape);
}

Values Quantized16Inputs(const Value& input, const Cell& cell) {
  return Joined(
      {{input}, cell.input, cell.recurrent, cell.biases, {cell.states[1], cell.states[0]}});
}

// The settings are the two clips, then the zero point and scale of the hidden state.
Values QuantizedInputs(const Value& input, const Cell& cell, const Values& settings,
                       double sum_scale = 0x1p-12) {
  return Joined({{input},
                 cell.Weights(),
                 cell.states,
                 cell.norms,
                 {settings[0], settings[1]},
                 Values(4, sum_scale),
                 {settings[2], settings[3]}});
}

Operands RandomQuantized(Random& random, bool is_16bit) {
  const Dimensions size = random.Shape(3);
  const Form form =
      is_16bit ? Form{size[0], size[1], size[2]} : RandomForm(random, size[0], size[1]);
  const auto zeros = is_16bit ? UnsignedZeros : SignedZeros;
  const auto make = [&](Role role, const Dimensions& shape) {
    return random.Like(zeros(role, shape), shape, -0.5, 0.5);
  };
  const Value input = make(Role::kHiddenState, {form.batches, form.inputs});
  const Cell cell(form, make);
  if (is_16bit) return {Quantized16Inputs(input, cell), {cell.states[1], input}};
  return {
      QuantizedInputs(input, cell, {random.Pick({0.0, 0.25}), random.Pick({0.0, 0.25}), 5, 0x1p-7}),
      {input, cell.states[1], input}};
}

void AddUnsignedCases(CaseList& cases) {
  constexpr OperationType kType = kQuantized16bitLstm;

  // The candidate's weights are all 2, so it is tanh(1) in the first batch and tanh(-6) in the
  // second. The forget gate is 3/4.
  Cell cell({.batches = 2, .inputs = 2}, UnsignedZeros);
  Set(cell.input[kCellGate], {164});
  Set(cell.recurrent[kCellGate], {164});
  Set(cell.biases[kForgetGate], {kLn3 * 4096});
  cell.states = {Unsigned({2, 1}, {64, 0}), CellState({2, 1}, {2048, 0})};
  const Value input = Unsigned({2, 2}, {192, 192, 0, 0});
  const Numbers state = {0.75 + std::tanh(1) / 2, std::tanh(-6) / 2};
  const Values outputs = {
      CellState({2, 1}, {state[0] * 2048, state[1] * 2048}),
      Unsigned({2, 1}, {128 + 64 * std::tanh(state[0]), 128 + 64 * std::tanh(state[1])})};
  const Values inputs = Quantized16Inputs(input, cell);
  cases.Answer(kType, "gates", inputs, outputs);

  Cell open({}, UnsignedZeros);
  for (Value& bias : open.biases) Set(bias, {1e9});
  Set(open.states[1], {32767});
  cases.Answer(kType, "saturates", Quantized16Inputs(Unsigned({1, 1}, {255}), open),
               {CellState({1, 1}, {32767}), Unsigned({1, 1}, {255})});

  const auto refuse = [&](const char* name, int position, const Value& value, const char* words) {
    cases.Refusal(kType, name, Replaced(inputs, position, value), outputs, words);
  };
  refuse("input_scale", 0, QU8({2, 2}, 0.5, 128, {0}), "input must have scale 0.0078125");
  refuse("uneven_weights", 2, QU8({1, 2}, 0x1p-5, 99, {0}), "and zero point 100");
  refuse("wide_weights", 5, UnsignedZeros(Role::kMatrix, {1, 2}), "must have shape [1, 1]");
  refuse("bias_scale", 9, Bias({1}, 1, {0}), "input_gate_bias must have scale");
  cases.Generator(kType, [](Random& random) { return RandomQuantized(random, /*is_16bit=*/true); });
}

void AddSignedCases(CaseList& cases) {
  const Value half = Signed({1, 1}, {69});
  const auto outputs = [](double hidden, const Value& state) -> Values {
    return {Signed({1, 1}, {5 + hidden * 128}), state, Signed({1, 1}, {5 + hidden * 128})};
  };

  // The peephole makes the forget gate 3/4, and the candidate is tanh(1).
  Cell coupled({.coupled = true, .peepholes = true}, SignedZeros);
  Set(coupled.input[kCellGate], {32});
  Set(coupled.biases[kCellGate], {2048});
  Set(coupled.peepholes[kForgetGate], {kLn3 * 2048});
  Set(coupled.states[1], {2048});
  const double state = 0.75 + std::tanh(1) / 4;
  const Values unclipped = outputs(std::tanh(state) / 2, CellState({1, 1}, {state * 2048}));
  cases.Answer(kQuantizedLstm, "coupled_with_peepholes",
               QuantizedInputs(half, coupled, {Omitted(kFloat32), Omitted(kFloat32), 5, 0x1p-7}),
               unclipped);
  cases.Answer(kQuantizedLstm, "cell_clip", QuantizedInputs(half, coupled, {0.5, 0.0, 5, 0x1p-7}),
               outputs(std::tanh(0.5) / 2, CellState({1, 1}, {1024})));

  // Two steps with no weights: each halves the cell state, and the output gate is 1/2 too.
  Cell fading({}, SignedZeros);
  Set(fading.states[1], {4096});
  const Numbers hidden = {5 + std::tanh(1) * 64, 5 + std::tanh(0.5) * 64};
  for (const bool time_major : {false, true}) {
    const Dimensions shape = time_major ? Dimensions{2, 1, 1} : Dimensions{1, 2, 1};
    cases.Answer(
        built_in::kQuantizedSequenceLstm, time_major ? "time_major" : "batch_major",
        Joined({QuantizedInputs(Signed(shape, {69}), fading, {0.0, 0.0, 5, 0x1p-7}), {time_major}}),
        {Signed({1, 1}, {hidden[1]}), CellState({1, 1}, {1024}), Signed(shape, hidden)});
  }

  // The candidates' sums normalize to -1 and 1. The projection takes the difference, and adds 1/4.
  Cell normalized({.units = 2, .projected = 1, .normalized = true}, SignedZeros);
  Set(normalized.input[kCellGate], {-10, 100});
  Set(normalized.norms[kCellGate], {2048});
  Set(normalized.projection[0], {-32, 32});
  Set(normalized.projection[1], {0.25 * 200 * 32});
  const double added = std::tanh(1) / 2;
  const Value states = CellState({1, 2}, {-added * 2048, added * 2048});
  cases.Answer(kQuantizedLstm, "normalized_and_projected",
               QuantizedInputs(half, normalized, {0.0, 0.0, -20, 1.0 / 200}),
               outputs(std::tanh(added) + 0.25, states));
  const Values clipped = outputs(0.5, states);
  cases.Answer(kQuantizedLstm, "projection_clip",
               QuantizedInputs(half, normalized, {0.0, 0.5, -20, 1.0 / 200}), clipped);

  cases.Refusal(kQuantizedLstm, "zero_sum_scale",
                QuantizedInputs(half, normalized, {0.0, 0.0, 0, 0.5}, 0), clipped,
                "input_sum_scale must be finite and above 0, got 0");
  cases.Refusal(kQuantizedLstm, "zero_hidden_scale",
                QuantizedInputs(half, coupled, {0.0, 0.0, 0, 0.0}), unclipped,
                "hidden_scale must be finite and above 0, got 0");
  cases.Refusal(kQuantizedLstm, "hidden_zero_point",
                QuantizedInputs(half, coupled, {0.0, 0.0, 128, 0.5}), unclipped,
                "hidden_zero_point must be -128 to 127, got 128");
  cases.Generator(kQuantizedLstm,
                  [](Random& random) { return RandomQuantized(random, /*is_16bit=*/false); });
}

}  // namespace

void AddQuantizedLstmCases(CaseList& cases) {
  AddUnsignedCases(cases);
  AddSignedCases(cases);
}

}  // namespace nnhal::vts::lstm
