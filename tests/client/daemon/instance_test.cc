// State through the SDK. tests/end_to_end/python/test_python_state.py has whole decoders, on each
// device.
#include <csignal>

#include "client/model_builder.h"
#include "hal/operations/built_in_types.h"
#include "tests/client/daemon/process.h"

namespace nnhal {
namespace {

using testing::ElementsAre;

// On [cache, value, position]: stores the value, and gives the cache and then its sum. With
// `sums_the_old`, that is the sum before the update, though it is computed after it.
ValidatedModel Store(bool sums_the_old = false) {
  ModelBuilder builder;
  const OperandId cache = builder.Input(Float32Tensor({4}));
  const OperandId value = builder.Input(Float32Tensor({1}));
  const OperandId position = builder.Input(Int32Tensor({1}));
  const OperandId updated = builder.Apply(built_in::kUpdateSlice, {cache, value, position});
  builder.Output(updated);
  builder.Output(builder.Apply(OperationType::kReduceSum,
                               {sums_the_old ? cache : updated, builder.Ints({0}), true}));
  return builder.Build().value();
}

std::vector<StateLink> FirstToFirst(Dimensions initial_shape) {
  return {{.name = "cache", .initial = {Float32Tensor(std::move(initial_shape))}}};
}

absl::StatusOr<float> Step(const Instance& instance, float value, int32_t position,
                           const ExecuteOptions& options = {}) {
  NNHAL_ASSIGN_OR_RETURN(const std::vector<Array> outputs,
                         instance.model().Run({Array::Of<float>(Float32Tensor({1}), {value}),
                                               Array::Of<int32_t>(Int32Tensor({1}), {position})},
                                              options));
  return outputs[0].values<float>()[0];
}

std::vector<float> StateOf(const Instance& instance) {
  const Array state = instance.GetState().value()[0];
  return {state.values<float>().begin(), state.values<float>().end()};
}

class InstanceTest : public DaemonTest {
 protected:
  InstanceTest() { Start({"--backend=cpu"}); }

  Instance Make(const ValidatedModel& model, StatePlace place = StatePlace::kDevice) const {
    return Instance::Create(Connect().Compile(model).value(), FirstToFirst({4}), place).value();
  }
};

TEST_F(InstanceTest, EachHasItsOwnState) {
  ASSERT_OK_AND_ASSIGN(const auto model, Connect().Compile(Store()));
  for (const StatePlace place : {StatePlace::kClient, StatePlace::kDevice}) {
    ASSERT_OK_AND_ASSIGN(const auto first, Instance::Create(model, FirstToFirst({4}), place));
    ASSERT_OK_AND_ASSIGN(const auto second, Instance::Create(model, FirstToFirst({4}), place));
    EXPECT_EQ(Step(first, 1, 0).value(), 1);
    EXPECT_EQ(Step(second, 7, 3).value(), 7);
    EXPECT_EQ(Step(first, 2, 2).value(), 3);
    EXPECT_THAT(StateOf(first), ElementsAre(1, 0, 2, 0));
    EXPECT_EQ(first.copied_state_bytes(), place == StatePlace::kDevice ? 0 : 2 * 16);
    ASSERT_OK(first.SetState({{0, second.GetState().value()[0]}}));
    EXPECT_EQ(Step(first, 1, 1).value(), 8);
    ASSERT_OK(first.ResetState());
    EXPECT_THAT(StateOf(first), ElementsAre(0, 0, 0, 0));
  }
}

TEST_F(InstanceTest, TwoBuffersSwapIfTheOldValueIsReadAfterTheUpdate) {
  const Instance instance = Make(Store(/*sums_the_old=*/true));
  EXPECT_EQ(Step(instance, 1, 0).value(), 0);
  EXPECT_EQ(Step(instance, 2, 1).value(), 1);
  EXPECT_EQ(Step(instance, 4, 2).value(), 3);
  EXPECT_EQ(instance.copied_state_bytes(), 3 * 16);
}

TEST_F(InstanceTest, AnExecutionAndAFencedRunCarryItToo) {
  const Instance instance = Make(Store());
  ASSERT_OK_AND_ASSIGN(Execution execution, Execution::Create(instance.model()));
  execution.input<float>(0)[0] = 5;
  for (const int32_t position : {0, 1, 2}) {
    execution.input<int32_t>(1)[0] = position;
    ASSERT_OK(execution.Run());
  }
  execution.input<int32_t>(1)[0] = 3;
  ASSERT_OK(execution.Start().value()->Wait());
  EXPECT_THAT(execution.output<float>(0), ElementsAre(20));
}

TEST_F(InstanceTest, WhatIsRefusedBeforeItIsSentSpoilsNothing) {
  const Instance instance = Make(Store());
  ASSERT_OK(Step(instance, 1, 0));
  EXPECT_TRUE(IsRefused(instance.model().Run(Floats({1, 2})), "takes 2 inputs"));
  EXPECT_TRUE(absl::IsDeadlineExceeded(Step(instance, 9, 1, {.deadline = Deadline()}).status()));
  EXPECT_TRUE(IsRefused(instance.SetState({{0, Floats({1, 2})[0]}}),
                        R"(state 0 "cache": must have shape [4], got [2])"));
  EXPECT_TRUE(IsRefused(instance.SetState({{1, {}}}), "there is no state 1"));
  EXPECT_EQ(Step(instance, 2, 1).value(), 3);
}

TEST_F(InstanceTest, OnlyStateInTheClientOutlivesTheDaemon) {
  const Instance in_client = Make(Store(), StatePlace::kClient);
  const Instance on_device = Make(Store());
  ASSERT_OK(Step(in_client, 1, 0));
  ASSERT_OK(Step(on_device, 1, 0));
  daemon->Stop(SIGKILL);
  Start({"--backend=cpu"});
  EXPECT_EQ(Step(in_client, 2, 1).value(), 3);
  for (int call = 0; call < 2; ++call) {
    EXPECT_TRUE(Fails(Step(on_device, 2, 1), absl::StatusCode::kDataLoss, "must be reset"));
  }
  EXPECT_TRUE(absl::IsDataLoss(on_device.GetState().status()));
  ASSERT_OK(on_device.ResetState());
  EXPECT_EQ(Step(on_device, 2, 1).value(), 2);
}

TEST_F(InstanceTest, NamesAFaultyLink) {
  ASSERT_OK_AND_ASSIGN(const auto model, Connect().Compile(Store()));
  const Array zeros = {Float32Tensor({4})};
  const std::pair<std::vector<StateLink>, const char*> cases[] = {
      {{{"", 3, 0, zeros}}, "has no input 3"},
      {{{"", 0, 1, zeros}}, "output 1 is TENSOR_FLOAT32 [1], so it cannot feed input 0"},
      {{{"", 0, 0, zeros}, {"", 0, 0, zeros}}, "input 0 is fed twice"},
      {FirstToFirst({5}), "starts with the shape [5]"},
  };
  for (const auto& [links, message] : cases) {
    EXPECT_TRUE(IsRefused(Instance::Create(model, links), message));
  }
}

TEST_F(InstanceTest, AnOrdinaryDriverBufferIsStillNoInputAndOutputAtOnce) {
  ASSERT_OK_AND_ASSIGN(const auto model, Connect().Compile(vts::Doubler()));
  const std::vector<BufferUse> uses = {{model, Direction::kInput}, {model, Direction::kOutput}};
  ASSERT_OK_AND_ASSIGN(const auto buffer, AllocateBuffer(uses));
  EXPECT_TRUE(IsRefused(model.RunOn({{InputBuffer::In(buffer)}}, {{OutputBuffer::In(buffer)}}),
                        "overlaps"));
}

TEST_F(InstanceTest, TheDeviceNeedsTheFeature) {
  Start({"--backend=cpu", "--disable=state"});
  ASSERT_OK_AND_ASSIGN(const auto model, Connect().Compile(Store()));
  EXPECT_TRUE(Fails(Instance::Create(model, FirstToFirst({4}), StatePlace::kDevice),
                    absl::StatusCode::kUnimplemented, "lacks the feature state"));
  ASSERT_OK(Instance::Create(model, FirstToFirst({4})));
}

}  // namespace
}  // namespace nnhal
