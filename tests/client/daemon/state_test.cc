// State that a model's source keeps between runs, as an SDK user carries it.
#include <gmock/gmock.h>

#include "client/import/tflite/lowering.h"
#include "tests/client/daemon/process.h"

namespace nnhal::tflite {
namespace {

using ::testing::ElementsAre;

Node Make(std::string_view builtin, std::vector<int32_t> inputs, std::vector<int32_t> outputs) {
  return {BuiltinCode(builtin).value(),
          std::move(inputs),
          std::move(outputs),
          {.body_graph = 1, .shared_name = "product"}};
}

// Its outputs are the sum of all inputs so far, which an RNN keeps in a variable tensor, and their
// product, which is in a named variable.
std::vector<SourceGraph> SumAndProduct() {
  static constexpr float kOne[] = {1};
  static constexpr float kZero[] = {0};
  enum : int32_t { kX, kWeight, kBias, kHidden, kSum, kHandle, kBefore, kProduct };
  const Tensor cell = {.shape = {1, 1}};
  const std::vector<Tensor> tensors = {cell,
                                       {.shape = {1, 1}, .data = std::as_bytes(std::span(kOne))},
                                       {.shape = {1}, .data = std::as_bytes(std::span(kZero))},
                                       {.shape = {1, 1}, .name = "sum", .is_variable = true},
                                       cell,
                                       {.type = TensorType::kResource},
                                       cell,
                                       cell};
  const Node handle = Make("VAR_HANDLE", {}, {kHandle});
  return {
      {tensors,
       {Make("CALL_ONCE", {}, {}), Make("RNN", {kX, kWeight, kWeight, kBias, kHidden}, {kSum}),
        handle, Make("READ_VARIABLE", {kHandle}, {kBefore}), Make("MUL", {kBefore, kX}, {kProduct}),
        Make("ASSIGN_VARIABLE", {kHandle, kProduct}, {})},
       {kX},
       {kSum, kProduct}},
      {tensors, {handle, Make("ASSIGN_VARIABLE", {kHandle, kWeight}, {})}}};
}

std::vector<Array> Input(float value) { return {Array::Of<float>(Float32Tensor({1, 1}), {value})}; }

std::vector<float> Firsts(const absl::StatusOr<std::vector<Array>>& arrays) {
  std::vector<float> firsts;
  for (const Array& array : arrays.value()) firsts.push_back(array.values<float>()[0]);
  return firsts;
}

using StateTest = DaemonTest;

TEST_F(StateTest, IsCarriedForEachStreamByItself) {
  Start();
  const LoadedModel loaded = LowerModel(SumAndProduct(), {.expose_state = true}).value();
  ASSERT_EQ(loaded.state.size(), 2);
  EXPECT_EQ(loaded.inputs[1].name, "sum");
  EXPECT_EQ(loaded.inputs[2].name, "product");
  EXPECT_TRUE(loaded.state_is_exposed);
  const CompiledModel compiled = Connect().Compile(loaded.model).value();
  // Gives the source's own outputs, and leaves the next state in `state`.
  const auto step = [&](std::vector<Array>& state, float x) {
    state.insert(state.begin(), Input(x)[0]);
    std::vector<Array> outputs = compiled.Run(state).value();
    state.assign(outputs.begin() + 2, outputs.end());
    outputs.erase(outputs.begin() + 2, outputs.end());
    return Firsts(outputs);
  };
  std::vector<Array> first = {loaded.state[0].initial, loaded.state[1].initial};
  std::vector<Array> second = first;
  EXPECT_THAT(Firsts(first), ElementsAre(0, 1));
  EXPECT_THAT(step(first, 2), ElementsAre(2, 2));
  EXPECT_THAT(step(second, 7), ElementsAre(7, 7));
  EXPECT_THAT(step(first, 3), ElementsAre(5, 6));
  EXPECT_THAT(Firsts(first), ElementsAre(5, 6));
}

TEST_F(StateTest, StartsAnewInEachRunUnlessItIsExposed) {
  Start();
  const LoadedModel loaded = LowerModel(SumAndProduct()).value();
  const CompiledModel compiled = Connect().Compile(loaded.model).value();
  EXPECT_EQ(loaded.state.size(), 2);
  EXPECT_THAT(Firsts(compiled.Run(Input(2))), ElementsAre(2, 2));
  EXPECT_THAT(Firsts(compiled.Run(Input(3))), ElementsAre(3, 3));
  EXPECT_FALSE(loaded.state_is_exposed);
}

}  // namespace
}  // namespace nnhal::tflite
