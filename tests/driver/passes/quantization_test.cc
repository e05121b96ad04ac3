#include <gtest/gtest.h>

#include <string>

#include "tests/driver/passes/fixture.h"

namespace nnhal::driver {
namespace {

TEST(FuseQuantizationTest, ComputesOnTheQuantizedValues) {
  ExpectRewrite(FuseQuantization, R"(
    a: i8[8](0.5, 3) = input
    b: i8[8](0.25, 0) = input
    real_a: f32[8] = convert a
    real_b: f32[8] = convert b
    sum = add real_a, real_b activation=relu
    y: i8[8](1, -5) = convert sum
    output y)",
                R"(
    a: i8[8](0.5, 3) = input
    b: i8[8](0.25, 0) = input
    y: i8[8](1, -5) = add a, b activation=relu
    output y)");
}

TEST(FuseQuantizationTest, AMoveCannotRequantize) {
  ExpectUnchanged(FuseQuantization, R"(
    x: i8[2, 4](0.5, 3) = input
    real: f32[2, 4] = convert x
    moved = transpose real permutation=[1, 0]
    y: i8[4, 2](1, 3) = convert moved
    output y)");
}

TEST(FuseQuantizationTest, AnNchwLayerBecomesAQuantizedNhwcOneForADeviceWithNoOther) {
  const auto has_no_floats = [](const Graph& graph, const Node& node) {
    return graph.tensors[node.inputs[0]].is_quantized();
  };
  ExpectRewrite(FuseQuantization, R"(
    x: u8[1, 3, 4, 5](0.05, 120) = input
    w: i8[2, 1, 1, 3](0.01, 0) = constant
    bias: f32[2] = constant
    real_x: f32[1, 3, 4, 5] = convert x
    real_w: f32[2, 1, 1, 3] = convert w
    sums: f32[1, 2, 4, 5] = convolution real_x, real_w, bias nchw=true
    positive = clamp sums activation=relu
    y: u8[1, 2, 4, 5](0.125, 100) = convert positive
    output y)",
                R"(
    x: u8[1, 3, 4, 5](0.05, 120) = input
    w: i8[2, 1, 1, 3](0.01, 0) = constant
    bias: i32[2] = constant
    image = transpose x permutation=[0, 2, 3, 1]
    sums: u8[1, 4, 5, 2](0.125, 100) = convolution image, w, bias activation=relu
    y = transpose sums permutation=[0, 3, 1, 2]
    output y)",
                has_no_floats);
}

TEST(FuseQuantizationTest, SeesThroughMovesAndTheRoundingOfTies) {
  ExpectRewrite(FuseQuantization, R"(
    x: i8[2, 3, 8](0.05, 3) = input
    w: i8[4, 8](0.01, 0) = constant
    real_x: f32[2, 3, 8] = convert x
    rows: f32[6, 8] = reshape real_x
    real_w: f32[4, 8] = convert w
    columns = transpose real_w permutation=[1, 0]
    product = matmul rows, columns
    stack: f32[2, 3, 4] = reshape product
    steps = div stack, 0.25
    whole = round steps
    rounded = mul whole, 0.25
    y: i8[2, 3, 4](0.25, 0) = convert rounded
    output y)",
                R"(
    x: i8[2, 3, 8](0.05, 3) = input
    w: i8[4, 8](0.01, 0) = constant
    rows: i8[6, 8](0.05, 3) = reshape x
    product: i8[6, 4](0.25, 0) = matmul rows, w transpose_b=true
    y: i8[2, 3, 4](0.25, 0) = reshape product
    output y)");
}

std::string SumAnd(const std::string& rest) {
  return R"(
    a: i8[8](0.5, 3) = input
    real: f32[8] = convert a
    sum = add real, real
    )" + rest +
         R"(
    y: i8[8](0.5, 0) = convert result
    output y)";
}

TEST(FuseQuantizationTest, DropsOnlyTheLimitsThatSaturationKeeps) {
  ExpectRewrite(FuseQuantization, SumAnd("low = maximum sum, 0\n result = minimum low, 64"), R"(
    a: i8[8](0.5, 3) = input
    y: i8[8](0.5, 0) = add a, a activation=relu
    output y)");
  ExpectUnchanged(FuseQuantization, SumAnd("result = minimum sum, 20"));
}

TEST(FuseQuantizationTest, KeepsARoundingToOtherSteps) {
  ExpectUnchanged(FuseQuantization,
                  SumAnd("steps = div sum, 4\n whole = round steps\n result = mul whole, 4"));
}

std::string Layer(const std::string& input, const std::string& weights) {
  return "x: i8[2, 8]" + input + " = input\n w: i8[4, 8]" + weights + R"( = constant
    bias: f32[4] = constant
    real_x: f32[2, 8] = convert x
    real_w: f32[4, 8] = convert w
    product = matmul real_x, real_w, bias transpose_b=true
    y: i8[2, 4](0.01, 0) = convert product
    output y)";
}

TEST(FuseQuantizationTest, LeavesALayerWhoseWeightsOrBiasNoQuantizedOneHas) {
  ExpectUnchanged(FuseQuantization, Layer("(0.01, 0)", "(scales along 0)"));  // With zero points.
  ExpectUnchanged(FuseQuantization, Layer("(0.01, 0)", "(scales along 1)"));
  ExpectUnchanged(FuseQuantization, Layer("(1, 0)", "(1, 0)"));        // The bias needs fractions,
  ExpectUnchanged(FuseQuantization, Layer("(1e-6, 0)", "(1e-6, 0)"));  // or more than 32 bits.
}

}  // namespace
}  // namespace nnhal::driver
