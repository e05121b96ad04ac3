#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "client/model_builder.h"
#include "driver/driver.h"
#include "hal/operations/built_in_types.h"
#include "tests/driver/passes/fixture.h"
#include "vendor/reference/reference_backend.h"

namespace nnhal::driver {
namespace {

using testing::Each;
using testing::ElementsAre;
using testing::Field;
using testing::HasSubstr;
using enum OperationType;

std::shared_ptr<Device> DeviceThatTakes(const EagerBackend::Filter& takes) {
  return CreateDevice(std::make_shared<EagerBackend>(takes), reference::CreateBackend());
}

bool IsQuantizedOnly(const Graph& graph, const Node& node) {
  return graph.tensors[node.inputs[0]].is_quantized() &&
         graph.tensors[node.outputs[0]].is_quantized();
}

ValidatedModel FloatAddOfBytes(bool gives_the_sum_out) {
  ModelBuilder builder;
  const auto real = [&] {
    return builder.Apply(kDequantize, {builder.Input(Int8Tensor({4}, 0.5, 0))}, Float32Tensor({}));
  };
  const OperandId sum = builder.Apply(kAdd, {real(), real(), Activation::kNone});
  builder.Output(builder.Apply(kQuantize, {sum}, Int8Tensor({}, 1, 0)));
  if (gives_the_sum_out) builder.Output(sum);
  return builder.Build().value();
}

TEST(SupportAfterPassesTest, ADeviceWithoutFloatsTakesAQuantizedGroupWhole) {
  const auto device = DeviceThatTakes(IsQuantizedOnly);
  const auto verdicts = device->GetSupportedOperations(FloatAddOfBytes(false)).value();
  EXPECT_THAT(verdicts, Each(Field(&OperationSupport::supported, true)));
  EXPECT_THAT(verdicts, Each(Field(&OperationSupport::group, 0)));
  const ModelDescription description =
      device->Prepare(FloatAddOfBytes(false), {}).value()->Describe().value();
  ASSERT_EQ(description.commands.size(), 1U);
  EXPECT_THAT(description.commands[0].operations, ElementsAre(2, 0, 1, 3));  // The ADD is first.

  EXPECT_THAT(device->GetSupportedOperations(FloatAddOfBytes(true)).value(),
              Each(Field(&OperationSupport::supported, false)));
}

TEST(SupportAfterPassesTest, WhatIsSupportedAloneFormsNoGroup) {
  EXPECT_THAT(DeviceThatTakes(nullptr)->GetSupportedOperations(FloatAddOfBytes(false)).value(),
              Each(Field(&OperationSupport::group, std::nullopt)));
}

TEST(SupportAfterPassesTest, ACompoundIsSupportedIfItsPartsAre) {
  ModelBuilder builder;
  builder.Output(builder.Apply(built_in::kSilu, {builder.Input(Float32Tensor({4}))}));
  const ValidatedModel model = builder.Build().value();
  EXPECT_TRUE(DeviceThatTakes(IsSimple)->GetSupportedOperations(model).value()[0].supported);
  const auto only_products = [](const Graph& /*graph*/, const Node& node) {
    return node.op == Op::kMul;
  };
  EXPECT_FALSE(DeviceThatTakes(only_products)->GetSupportedOperations(model).value()[0].supported);
}

TEST(OpenGraphTest, SizesAreExpressionsOverThoseOfTheInputs) {
  ModelBuilder builder;
  OperandInfo tokens = Float32Tensor({0, 8});
  tokens.size_names = {"seq", ""};
  const OperandId x = builder.Input(tokens);
  const OperandId y = builder.Input(tokens);
  const OperandId both = builder.Apply(
      kConcatenation,
      {builder.Apply(kMul, {x, builder.Apply(kLogistic, {x}), Activation::kNone}), y, 0});
  builder.Output(builder.Apply(kReshape, {both, builder.Ints({-1, 4})}));
  EXPECT_EQ(DeviceThatTakes(nullptr)
                ->Prepare(builder.Build().value(), {})
                .value()
                ->Describe()
                .value()
                .graph,
            R"(t0: f32[seq, 8] = input
t1: f32[seq, 8] = input
t2: f32[seq, 8] = silu t0
t3: f32[2*seq, 8] = concat t2, t1 axis=0
t4: f32[4*seq, 4] = reshape t3
output t4
)");
}

TEST(OpenGraphTest, SaysWhyAGraphMustWaitForARun) {
  ModelBuilder builder;
  builder.Output(builder.Apply(
      kReshape, {builder.Input(Float32Tensor({6})), builder.Input(Int32Tensor({0}))}));
  EXPECT_THAT(DeviceThatTakes(nullptr)
                  ->Prepare(builder.Build().value(), {})
                  .value()
                  ->Describe()
                  .value()
                  .graph,
              HasSubstr("operand 1 steers a shape"));
}

}  // namespace
}  // namespace nnhal::driver
