// The operands of an LSTM cell, for the float cases and the quantized ones.
#pragma once

#include <cstdint>
#include <functional>

#include "tests/vts/cases/long_lists.h"
#include "tests/vts/harness/case_list.h"

namespace nnhal::vts::lstm {

enum Gate { kInputGate, kForgetGate, kCellGate, kOutputGate };

// The sigmoid of this is 3/4, that of 0 is 1/2, and that of its negative is 1/4.
inline constexpr double kLn3 = 1.0986122886681098;

struct Form {
  int64_t batches = 1;
  int64_t inputs = 1;
  int64_t units = 1;
  int64_t projected = 0;  // The output size, if there is a projection.
  bool coupled = false;
  bool peepholes = false;
  bool normalized = false;
  bool cross_linked = false;

  int64_t outputs() const { return projected > 0 ? projected : units; }
};

enum class Role { kMatrix, kVector, kBias, kHiddenState, kCellState };
using MakeTensor = std::function<Value(Role, const Dimensions&)>;

// The tensors of one cell. Lists are by gate, but the cell gate has no peephole.
struct Cell {
  Cell(const Form& form, const MakeTensor& make) {
    const auto add = [&](Values& list, bool present, Role role, const Dimensions& shape) {
      const Value tensor = make(role, shape);
      list.push_back(present ? tensor : Omitted(tensor.type));
    };
    for (const Gate gate : {kInputGate, kForgetGate, kCellGate, kOutputGate}) {
      const bool exists = gate != kInputGate || !form.coupled;
      add(input, exists, Role::kMatrix, {form.units, form.inputs});
      add(aux, exists && form.cross_linked, Role::kMatrix, {form.units, form.inputs});
      add(recurrent, exists, Role::kMatrix, {form.units, form.outputs()});
      if (gate != kCellGate) add(peepholes, exists && form.peepholes, Role::kVector, {form.units});
      add(norms, exists && form.normalized, Role::kVector, {form.units});
      add(biases, exists, Role::kBias, {form.units});
    }
    add(projection, form.projected > 0, Role::kMatrix, {form.outputs(), form.units});
    add(projection, form.projected > 0, Role::kBias, {form.outputs()});
    add(states, true, Role::kHiddenState, {form.batches, form.outputs()});
    add(states, true, Role::kCellState, {form.batches, form.units});
  }

  Values Weights() const { return Joined({input, recurrent, peepholes, biases, projection}); }

  Values input, aux, recurrent, peepholes, norms, biases;
  Values projection;  // Weights and bias.
  Values states;      // Hidden and cell.
};

inline void Set(Value& tensor, const Numbers& numbers) { tensor = Value(tensor, numbers); }

inline Form RandomForm(Random& random, int64_t batches, int64_t inputs) {
  // Normalizing only a few sums would magnify their errors.
  const bool normalized = random.Chance(0.3);
  return {batches,
          inputs,
          random.Int(normalized ? 7 : 1, 9),
          random.Chance() ? random.Int(1, 5) : 0,
          random.Chance(),
          random.Chance(),
          normalized};
}

void AddQuantizedLstmCases(CaseList& cases);

}  // namespace nnhal::vts::lstm
