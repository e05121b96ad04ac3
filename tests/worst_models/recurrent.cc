// The recurrent operations have up to 61 inputs, so those are made from their names in the table.
#include <algorithm>
#include <variant>

#include "hal/operations/table.h"
#include "tests/worst_models/catalogue.h"

namespace nnhal::worst {
namespace {

using namespace built_in;  // NOLINT(google-build-using-namespace)
using namespace spec;      // NOLINT(google-build-using-namespace)
using enum OperationType;

struct Sizes {
  int64_t rows;  // Steps, or batches for an operation that takes one step.
  int64_t inputs;
  int64_t units;
  int64_t outputs = units;  // If it differs, the cell has a projection and normalizes.
};

// With the quantization that QUANTIZED_16BIT_LSTM demands.
OperandInfo TensorOf(OperandType type, const Dimensions& shape) {
  if (type == kQU8) return Uint8Tensor(shape, 0x1p-7F, 128);
  if (type == kI32) return Int32Tensor(shape, 0x1p-14F);
  if (type == kTensorQuant16Symm) return {type, shape, 0x1p-11F};
  return Sketch::Info(shape, type);
}

// Nothing for a tensor that is to be omitted.
std::optional<Dimensions> ShapeOf(std::string_view name, const Sizes& sizes, bool is_sequence) {
  const auto has = [&](std::string_view part) { return name.find(part) != std::string_view::npos; };
  const int64_t batches = is_sequence ? 1 : sizes.rows;
  if (has("aux") || has("cell_to")) return std::nullopt;
  if ((has("projection") || has("norm")) && sizes.outputs == sizes.units) return std::nullopt;
  if (has("projection_weights")) return Dimensions{sizes.outputs, sizes.units};
  if (has("projection_bias")) return Dimensions{sizes.outputs};
  if (has("bias") || has("norm")) return Dimensions{sizes.units};
  if (has("recurrent")) return Dimensions{sizes.units, sizes.outputs};
  if (has("weights")) return Dimensions{sizes.units, sizes.inputs};
  if (has("hidden_state")) return Dimensions{batches, sizes.outputs};
  if (has("cell_state")) return Dimensions{batches, sizes.units};
  return is_sequence ? Dimensions{1, sizes.rows, sizes.inputs} : Dimensions{batches, sizes.inputs};
}

OperandOrScalar ParameterFor(std::string_view name, OperandType type) {
  if (type == kBool) return false;
  if (type == kFloat32) return 1.0;
  return name == "cell_activation" ? /*tanh*/ 4 : 0;
}

void Recur(Sketch& s, const Sizes& sizes) {
  const OperationSpec& operation = *FindOperation(s.type);
  const Signature& signature = operation.signatures[0];
  const bool is_sequence = signature.inputs[0].min_rank == 3;
  std::vector<OperandOrScalar> inputs;
  for (const Port& port : signature.inputs) {
    const auto* variable = std::get_if<TypeVariable>(&port.type);
    const OperandType type = variable != nullptr ? operation.types[0][static_cast<int>(*variable)]
                                                 : std::get<OperandType>(port.type);
    if (port.is_parameter) {
      inputs.push_back(ParameterFor(port.name, type));
    } else if (const std::optional<Dimensions> shape = ShapeOf(port.name, sizes, is_sequence)) {
      const OperandInfo info = TensorOf(type, *shape);
      const bool varies = port.name == "input" || port.name.ends_with("state");
      inputs.emplace_back(varies ? s.builder.Input(info) : s.Weights(info));
    } else {
      inputs.emplace_back(s.builder.Omitted(TensorOf(type, {1})));
    }
  }
  s.Apply(inputs, signature.outputs.size());
}

int64_t LongestRow(const Sketch& s) { return std::min<int64_t>(s.all / 4, kMaxRecurrentRow); }

}  // namespace

void AddRecurrent(Catalogue& c) {
  c.Add({kLstm, kUnidirectionalSequenceLstm, kBidirectionalSequenceLstm, kQuantized16bitLstm,
         kQuantizedLstm, kQuantizedSequenceLstm, kRnn, kUnidirectionalSequenceRnn,
         kBidirectionalSequenceRnn},
        "rows", [](Sketch& s) { Recur(s, {.rows = s.all / 1024, .inputs = 256, .units = 256}); });
  c.Add({kUnidirectionalSequenceLstm, kQuantizedSequenceLstm, kUnidirectionalSequenceRnn}, "steps",
        [](Sketch& s) { Recur(s, {.rows = s.all, .inputs = 1, .units = 1}); });
  c.Add({kLstm, kQuantized16bitLstm, kRnn}, "inputs",
        [](Sketch& s) { Recur(s, {.rows = 4, .inputs = LongestRow(s), .units = 4}); });
  c.Add({kLstm, kQuantizedLstm}, "units", [](Sketch& s) {
    Recur(s, {.rows = 1, .inputs = 1, .units = LongestRow(s), .outputs = 1});
  });

  const auto filter = [](Sketch& s, int64_t batches, int64_t inputs, int64_t filters,
                         int64_t memory) {
    s.Apply({s.In({batches, inputs}), s.Weights({filters, inputs}), s.Weights({filters, memory}),
             s.Bias(filters), s.In({batches, filters * memory}), 1, 0},
            2);
  };
  c.Add({kSvdf}, "rows", [=](Sketch& s) { filter(s, s.all / 512, 256, 256, 2); });
  c.Add({kSvdf}, "memory", [=](Sketch& s) { filter(s, 1, 1, 1, s.all); });
}

}  // namespace nnhal::worst
