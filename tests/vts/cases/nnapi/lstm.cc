#include "tests/vts/cases/nnapi/lstm.h"

#include <cmath>

#include "tests/vts/cases/families.h"
#include "tests/vts/cases/long_lists.h"

namespace nnhal::vts {
namespace lstm {
namespace {

constexpr int kLinear = 0;
constexpr int kHyperbolic = 4;
constexpr int kSigmoid = 6;

// Each gate of such a cell is half open.
Value Zeros(Role /*role*/, const Dimensions& shape) { return F32(shape, {0}); }

Cell RandomCell(Random& random, OperandType type, const Form& form) {
  return {form,
          [&](Role, const Dimensions& shape) { return random.Tensor(type, shape, -0.5, 0.5); }};
}

// The activation, and the clips of the cell and of the projection.
Values RandomSettings(Random& random, OperandType type) {
  return {random.Pick({0, 1, 3, kHyperbolic, kHyperbolic, kSigmoid}),
          RealFor(type, random.Pick({0.0, 0.25})), RealFor(type, random.Pick({0.0, 0.125}))};
}

// LSTM.

Values StepInputs(const Value& input, const Cell& cell,
                  const Values& settings = {kLinear, 0.0, 0.0}) {
  const Values inputs = Joined({{input}, cell.Weights(), cell.states, settings});
  return cell.norms[kCellGate].data.empty() ? inputs : Joined({inputs, cell.norms});
}

Values StepOutputs(const Value& hidden, const Value& cell, int64_t gates = 4) {
  const Value scratch = F32({cell.dimensions[0], gates * cell.dimensions[1]}).Ignored();
  return {scratch, hidden, cell, hidden};
}

Operands RandomStep(Random& random) {
  const OperandType type = random.FloatType();
  const Value input = random.Tensor(type, random.Shape(2));
  const Cell cell =
      RandomCell(random, type, RandomForm(random, input.dimensions[0], input.dimensions[1]));
  return {StepInputs(input, cell, RandomSettings(random, type)),
          {input.Ignored(), input, input, input}};
}

void AddStepRefusals(CaseList& cases) {
  const Value one = F32({1, 1}, {1});
  const Values outputs = StepOutputs(one, one);
  const auto refuse = [&](const char* name, Values Cell::* list, int index, const Value& value,
                          const char* words) {
    Cell cell({}, Zeros);
    (cell.*list)[index] = value;
    cases.Refusal(kLstm, name, StepInputs(one, cell), outputs, words);
  };
  const Value vector = F32({1}, {1});
  refuse("half_coupled", &Cell::input, kInputGate, Omitted(),
         "recurrent_to_input_weights must be omitted");
  refuse("request_omits_bias", &Cell::biases, kInputGate, F32({1}), "input_gate_bias is missing");
  refuse("one_peephole", &Cell::peepholes, kForgetGate, vector, "cell_to_input_weights is missing");
  refuse("one_norm", &Cell::norms, kCellGate, vector, "cell_norm_weights must be omitted");
  refuse("bias_without_projection", &Cell::projection, 1, vector,
         "projection_bias must be omitted");
  refuse("flat_projection", &Cell::projection, 0, vector,
         "projection_weights must have shape [1, 1]");
  refuse("wide_weights", &Cell::recurrent, kOutputGate, F32({1, 2}, {0}),
         "recurrent_to_output_weights must have shape [1, 1], got [1, 2]");
  refuse("wide_state", &Cell::states, 1, F32({1, 2}, {0}), "cell_state must have shape [1, 1]");
  const Cell cell({}, Zeros);
  cases.Refusal(kLstm, "unknown_activation", StepInputs(one, cell, {7, 0.0, 0.0}), outputs,
                "got 7");
  cases.Refusal(kLstm, "negative_clip", StepInputs(one, cell, {kLinear, -1.0, 0.0}), outputs,
                "cell_clip must be at least 0, got -1");
}

void AddStepCases(CaseList& cases) {
  const auto single = [](double value) { return F32({1, 1}, {value}); };

  // The first batch has the gates 3/4, 1/4 and 3/4, and the candidate 8. The second has halves
  // and 2.
  Cell plain({.batches = 2}, Zeros);
  plain.input = {single(kLn3), single(-kLn3), single(4), single(0)};
  plain.recurrent = {single(0), single(0), single(1), single(kLn3 / 2)};
  Set(plain.biases[kCellGate], {2});
  plain.states = {F32({2, 1}, {2, 0}), F32({2, 1}, {8, 4})};
  cases
      .Answer(kLstm, "gates", StepInputs(F32({2, 1}, {1, 0}), plain),
              StepOutputs(F32({2, 1}, {6, 1.5}), F32({2, 1}, {8, 3})))
      .AlsoFloat16();

  // 3/4 of 2 and 1/4 of 22 make 7, which is clipped before the output gate sees it.
  Cell coupled({.coupled = true, .peepholes = true}, Zeros);
  coupled.peepholes = {Omitted(), F32({1}, {kLn3 / 2}), F32({1}, {-kLn3 / 4})};
  Set(coupled.biases[kCellGate], {22});
  Set(coupled.states[1], {2});
  cases
      .Answer(kLstm, "coupled_with_peepholes", StepInputs(single(0), coupled, {kLinear, 4.0, 0.0}),
              StepOutputs(single(1), single(4), 3))
      .AlsoFloat16();

  // The candidates' sums normalize to -1 and 1. Those of the other gates are all alike.
  Cell normalized({.units = 2, .projected = 3, .normalized = true}, Zeros);
  Set(normalized.input[kCellGate], {1, 5});
  Set(normalized.norms[kCellGate], {2});
  Set(normalized.biases[kCellGate], {6});
  normalized.projection = {F32({3, 2}, {1, 1, 1, -1, 10, 10}), F32({3}, {0.5, 0, 0})};
  cases
      .Answer(kLstm, "normalized_and_projected",
              StepInputs(single(1), normalized, {kLinear, 0.0, 8.0}),
              StepOutputs(F32({1, 3}, {3.5, -1, 8}), F32({1, 2}, {2, 4})))
      .AlsoFloat16();

  // The gates saturate, and the candidate is 1 after a partial sum beyond float16.
  Cell extreme({.inputs = 4}, Zeros);
  Set(extreme.input[kCellGate], {1});
  extreme.biases = {F32({1}, {60000}), F32({1}, {-60000}), F32({1}, {1}), F32({1}, {60000})};
  Set(extreme.states[1], {100});
  const Value large = F32({1, 4}, {60000, 60000, -60000, -60000});
  cases
      .Answer(kLstm, "tanh_and_extremes", StepInputs(large, extreme, {kHyperbolic, 0.0, 0.0}),
              StepOutputs(single(std::tanh(std::tanh(1))), single(std::tanh(1))))
      .AlsoFloat16();
  Set(extreme.biases[kCellGate], {kLn3});
  cases.Answer(kLstm, "sigmoid", StepInputs(F32({1, 4}, {0}), extreme, {kSigmoid, 0.0, 0.0}),
               StepOutputs(single(1 / (1 + std::exp(-0.75))), single(0.75)));
  AddStepRefusals(cases);
  cases.Generator(kLstm, RandomStep);
}

// UNIDIRECTIONAL_SEQUENCE_LSTM and BIDIRECTIONAL_SEQUENCE_LSTM.

// Its cell state adds up half of each input, so its output is a quarter of the running sum.
Cell SummingCell(const Form& form = {}) {
  Cell cell(form, Zeros);
  Set(cell.input[kCellGate], {1});
  Set(cell.recurrent[kCellGate], {2});
  if (form.cross_linked) Set(cell.aux[kCellGate], {1});
  return cell;
}

Values SequenceInputs(const Value& input, const Cell& cell, bool time_major,
                      const Values& settings = {kLinear, 0.0, 0.0}) {
  return Joined({{input}, cell.Weights(), cell.states, settings, {time_major}, cell.norms});
}

Operands RandomSequence(Random& random) {
  const OperandType type = random.FloatType();
  const bool time_major = random.Chance();
  const Dimensions shape = random.Shape(3);
  const Value input = random.Tensor(type, shape);
  const Cell cell =
      RandomCell(random, type, RandomForm(random, shape[time_major ? 1 : 0], shape[2]));
  return {SequenceInputs(input, cell, time_major, RandomSettings(random, type)),
          Values(random.Pick({1, 3}), input)};
}

void AddSequenceCases(CaseList& cases) {
  constexpr OperationType kType = kUnidirectionalSequenceLstm;
  const Cell cell = SummingCell({.batches = 2});
  const Value by_batch = F32({2, 3, 1}, {2, 4, 8, -4, 0, 4});
  const Value output = F32({2, 3, 1}, {0.5, 1.5, 3.5, -1, -1, 0});
  cases.Answer(kType, "batch_major", SequenceInputs(by_batch, cell, false), {output}).AlsoFloat16();
  const Values states = {F32({2, 1}, {3.5, 0}), F32({2, 1}, {7, 0})};
  cases.Answer(kType, "time_major_with_states",
               SequenceInputs(F32({3, 2, 1}, {2, -4, 4, 0, 8, 4}), cell, true),
               Joined({{F32({3, 2, 1}, {0.5, -1, 1.5, -1, 3.5, 0})}, states}));
  cases.Refusal(kType, "wrong_order", SequenceInputs(by_batch, cell, true), {output},
                "hidden_state must have shape [3, 1]");
  cases.Refusal(kType, "one_state", SequenceInputs(by_batch, cell, false), {output, states[0]},
                "needs 1 or 3 outputs");
  cases.Refusal(kType, "nan_clip", SequenceInputs(by_batch, cell, false, {kLinear, 0.0, kNan}),
                {output}, "projection_clip must be a number");
  cases.Generator(kType, RandomSequence);
}

// `settings` end with merge_outputs and time_major.
Values BidirectionalInputs(const Value& input, const Value& aux, const Cell& forward,
                           const Cell& backward,
                           const Values& settings = {kLinear, 0.0, 0.0, false, true}) {
  return Joined({{input},
                 forward.Weights(),
                 backward.Weights(),
                 forward.states,
                 backward.states,
                 {aux},
                 forward.aux,
                 backward.aux,
                 settings,
                 forward.norms,
                 backward.norms});
}

Operands RandomBidirectional(Random& random) {
  const OperandType type = random.FloatType();
  const bool time_major = random.Chance();
  const bool merged = random.Chance();
  const Dimensions shape = random.Shape(3);
  const Value input = random.Tensor(type, shape);
  const Value aux = random.Chance(0.7) ? random.Tensor(type, shape) : Omitted(type);
  const bool cross_linked = !aux.data.empty() && random.Chance();
  const auto make_cell = [&] {
    Form form = RandomForm(random, shape[time_major ? 1 : 0], shape[2]);
    form.cross_linked = cross_linked;
    return RandomCell(random, type, form);
  };
  const Cell forward = make_cell();
  const Cell backward = make_cell();
  const Values settings = Joined({RandomSettings(random, type), {merged, time_major}});
  return {BidirectionalInputs(input, aux, forward, backward, settings),
          Values((merged ? 1 : 2) + random.Pick({0, 4}), input)};
}

void AddBidirectionalCases(CaseList& cases) {
  constexpr OperationType kType = kBidirectionalSequenceLstm;
  const auto steps = [](const Numbers& numbers) { return F32({3, 1, 1}, numbers); };
  const Value input = steps({2, 4, 8});
  const Value aux = steps({2, 0, -8});
  const Cell cell = SummingCell();
  const Cell linked = SummingCell({.cross_linked = true});
  const Values separate = {steps({0.5, 1.5, 3.5}), steps({3.5, 3, 2})};
  cases.Answer(kType, "separate", BidirectionalInputs(input, Omitted(), cell, cell), separate)
      .AlsoFloat16();
  cases.Answer(kType, "cross_linked", BidirectionalInputs(input, aux, linked, linked),
               {steps({1, 2, 2}), steps({2, 1, 0})});
  const Values merging =
      BidirectionalInputs(input, aux, cell, cell, {kLinear, 0.0, 0.0, true, true});
  cases.Answer(kType, "parallel_linked_and_merged", merging,
               {F32({3, 1, 2}, {0.5, -1.5, 1.5, -2, 3.5, -2}), F32({1, 1}, {3.5}), F32({1, 1}, {7}),
                F32({1, 1}, {-1.5}), F32({1, 1}, {-3})});
  cases.Refusal(kType, "merged_into_two", merging, separate, "merge_outputs is true");
  cases.Refusal(kType, "weights_without_aux", BidirectionalInputs(input, Omitted(), linked, linked),
                separate, "aux_input is missing");
  cases.Refusal(kType, "forward_aux_only", BidirectionalInputs(input, aux, linked, cell), separate,
                "bw_aux_to_input_weights is missing");
  cases.Generator(kType, RandomBidirectional);
}

}  // namespace
}  // namespace lstm

void AddLstmCases(CaseList& cases) {
  lstm::AddStepCases(cases);
  lstm::AddSequenceCases(cases);
  lstm::AddBidirectionalCases(cases);
  lstm::AddQuantizedLstmCases(cases);
}

}  // namespace nnhal::vts
