#include "tests/vts/cases/any_type.h"

#include <algorithm>
#include <set>

#include "hal/operations/general/layout.h"
#include "hal/operations/table.h"
#include "tests/vts/harness/graph_builder.h"

namespace nnhal::vts {
namespace {

// Whole numbers are two steps apart, so that the tolerance of one step cannot hide a wrong one.
Values Retyped(Values values, OperandType type) {
  OperandInfo info = {type};
  if (IsQuantized(type)) {
    info.scale = 0.5;
    if (type == kTensorQuant8Asymm || type == kTensorQuant16Asymm) info.zero_point = 30;
    if (type == kTensorQuant8AsymmSigned) info.zero_point = -90;
  }
  for (Value& value : values) {
    if (value.type != kTensorFloat32) continue;
    Numbers numbers = value.values();
    if (IsQuantized(type)) {
      for (double& number : numbers) number = number / info.scale + info.zero_point;
    }
    value = {info.WithDeclaredShape(value.shape()), numbers};
  }
  return values;
}

}  // namespace

Value Counting(const Dimensions& shape) { return F32(shape, Iota(ElementCount(shape))); }

Value Paddings(const Numbers& sizes) { return I32({std::ssize(sizes) / 2, 2}, sizes).Constant(); }

void AnswerInEachType(CaseList& cases, OperationType type, std::string_view name,
                      const Values& inputs, const Values& outputs) {
  std::set<OperandType> done;
  for (const std::vector<OperandType>& row : FindOperation(type)->types) {
    if (!done.insert(row[0]).second) continue;
    cases.Answer(type, Text(name, "_", row[0]), Retyped(inputs, row[0]), Retyped(outputs, row[0]))
        .AlsoNchw();
  }
}

void AnswerWithEmptyInputs(CaseList& cases, OperationType type, const Values& inputs,
                           const Values& outputs) {
  GraphBuilder builder;
  Operation operation;
  for (const Value& input : inputs) {
    if (input.element_count() > 0) {
      operation.inputs.push_back(builder.Add(input));
      continue;
    }
    Dimensions whole = input.dimensions;
    for (int64_t& size : whole) size = std::max<int64_t>(size, 1);
    operation.inputs.push_back(builder.Temporary(input));
    builder.Apply(
        kSlice,
        {builder.Add({input.WithShape(whole), {1}}), builder.Add(Ints(Dimensions(whole.size(), 0))),
         builder.Add(Ints(input.dimensions))},
        {operation.inputs.back()});
  }
  for (const Value& output : outputs) operation.outputs.push_back(builder.Output(output));
  builder.Apply(type, operation.inputs, operation.outputs);
  cases.Add({.name = Text(TestName(type), "/empty_input"), .main = builder.graph()});
}

Value RandomInput(Random& random, OperationType type, const Dimensions& shape) {
  const TypeTable& types = FindOperation(type)->types;
  return random.Tensor(types[random.Int(0, std::ssize(types) - 1)][0], shape, -50, 50);
}

Dimensions InLayout(const Dimensions& nhwc, bool nchw) {
  ImageShape image = ImageShape::Of(nhwc, Layout::kNhwc);
  if (nchw) image.layout = Layout::kNchw;
  return image.dimensions();
}

}  // namespace nnhal::vts
