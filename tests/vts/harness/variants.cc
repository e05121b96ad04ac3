#include "tests/vts/harness/variants.h"

#include <algorithm>
#include <utility>

#include "hal/operations/built_in_types.h"
#include "hal/operations/general/layout.h"
#include "hal/operations/table.h"

namespace nnhal::vts {
namespace {

using enum OperandType;

// Returns whether any operand had the type `from`.
bool Retype(TestCase& test, OperandType from, OperandType to, int shift = 0) {
  const bool found = test.Uses(from);
  const auto retype = [&](TestSubgraph& graph) {
    for (TestOperand& operand : graph.operands) {
      if (operand.type != from) continue;
      std::vector<double> values = operand.values();
      for (double& value : values) value += shift;
      operand.type = to;
      operand.zero_point += shift;
      operand.SetValues(values);
    }
  };
  retype(test.main);
  std::ranges::for_each(test.referenced, retype);
  return found;
}

void ToNchw(TestOperand& operand) {
  if (operand.rank() != 4) return;
  const ImageShape from = ImageShape::Of(operand.dimensions, Layout::kNhwc);
  ImageShape to = from;
  to.layout = Layout::kNchw;
  operand.dimensions = to.dimensions();
  const std::vector<double> values = operand.values();
  std::vector<double> moved(values.size());
  for (int64_t i = 0; i < std::ssize(values); ++i) {
    const int64_t pixel = i / from.channels;
    const int64_t row = pixel / from.width;
    moved[to.Index(row / from.height, row % from.height, pixel % from.width, i % from.channels)] =
        values[i];
  }
  operand.SetValues(moved);
}

bool TakesLayout(OperationType type) {
  const OperationSpec* entry = FindOperation(type);
  return entry != nullptr && std::ranges::any_of(entry->signatures, [](const Signature& signature) {
           return std::ranges::count(signature.inputs, spec::kLayout.name, &Port::name) > 0;
         });
}

std::optional<TestCase> Named(TestCase test, const char* suffix, bool changed) {
  if (!changed) return std::nullopt;
  test.name += suffix;
  return test;
}

}  // namespace

std::optional<TestCase> Float16Twin(TestCase test) {
  Retype(test, kFloat32, kFloat16);
  const bool changed = Retype(test, kTensorFloat32, kTensorFloat16);
  return Named(std::move(test), "_float16", changed);
}

std::optional<TestCase> SignedTwin(TestCase test) {
  constexpr int kShift = -128;
  // PAD_V2 takes a stored value in an INT32.
  for (const Operation& operation : test.main.operations) {
    if (built_in::InNnapi(operation.type) != OperationType::kPadV2) continue;
    if (test.main.operands[operation.inputs[0]].type != kTensorQuant8Asymm) continue;
    TestOperand& padding = test.main.operands[operation.inputs.back()];
    if (padding.type != kInt32) continue;
    std::vector<double> values = padding.values();
    for (double& value : values) value += kShift;
    padding.SetValues(values);
  }
  const bool changed = Retype(test, kTensorQuant8Asymm, kTensorQuant8AsymmSigned, kShift);
  return Named(std::move(test), "_signed", changed);
}

std::optional<TestCase> NchwTwin(TestCase test, std::span<const int> images) {
  std::vector<TestOperand>& operands = test.main.operands;
  const Operation& operation = test.main.operations.front();
  const auto layout = std::ranges::find(operands, kBool, &TestOperand::type);
  if (layout == operands.end() || !TakesLayout(operation.type)) return std::nullopt;
  layout->data = {std::byte{1}};
  for (const int image : images) ToNchw(operands[operation.inputs[image]]);
  for (const int32_t output : operation.outputs) ToNchw(operands[output]);
  return Named(std::move(test), "_nchw", true);
}

std::optional<TestCase> WithConstantsAsInputs(TestCase test) {
  bool changed = false;
  for (int32_t i = 0; i < std::ssize(test.main.operands); ++i) {
    const TestOperand& operand = test.main.operands[i];
    if (!IsConstant(operand.lifetime) || operand.is_compressed()) continue;
    test.main.operands[i].lifetime = OperandLifetime::kSubgraphInput;
    test.main.inputs.push_back(i);
    changed = true;
  }
  return Named(std::move(test), "_as_inputs", changed);
}

std::optional<TestCase> WithInputsAsConstants(TestCase test) {
  std::vector<int32_t> kept;
  for (const int32_t index : test.main.inputs) {
    TestOperand& operand = test.main.operands[index];
    if (kept.empty() || (operand.data.empty() && !operand.is_exact)) {
      kept.push_back(index);
    } else {
      operand.lifetime = OperandLifetime::kConstantCopy;
    }
  }
  bool changed = kept != test.main.inputs;
  test.main.inputs = kept;
  for (TestOperand& operand : test.main.operands) {
    if (operand.lifetime != OperandLifetime::kConstantCopy || !IsTensor(operand.type) ||
        operand.data.empty()) {
      continue;
    }
    operand.lifetime = OperandLifetime::kConstantPool;
    changed = true;
  }
  return Named(std::move(test), "_as_constants", changed);
}

}  // namespace nnhal::vts
