// Operations that a device supports only together.
#include "tests/client/plan/fixture.h"

namespace nnhal::plan {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

// Each operation takes the result of the one before.
ValidatedModel ChainOf(const std::vector<OperationType>& types) {
  ModelBuilder b;
  OperandId value = b.Input(Float32Tensor({2}));
  for (const OperationType type : types) value = b.Apply(type, {value});
  b.Output(value);
  return b.Build().value();
}

TEST_F(PlanTest, AGroupIsNotSplitForAFasterDevice) {
  Add("grouped", 0.5, {kNeg, kAbs}).together = {kNeg, kAbs};
  Add("fastest", 0.1, {kAbs});
  const ValidatedModel model = ChainOf({kNeg, kAbs, kFloor});
  EXPECT_TRUE(RunsAs("grouped cpu", model, {{1.5, -2.5}}));
  Explanation explanation;
  ASSERT_OK(Make(model, &explanation));
  const auto& [device, reason] = explanation.blocks[0].steps[0].operations[1].elsewhere[0];
  EXPECT_EQ(device, "fastest");
  EXPECT_THAT(reason, HasSubstr("it must stay with operation 0 (NEG)"));
}

TEST_F(PlanTest, ADeviceThatDeclinesPartOfItsGroupGetsNoneOfIt) {
  Add("a", 0.5, {kNeg}).together = {kNeg, kAbs};
  EXPECT_TRUE(RunsAs("simple cpu", ChainOf({kNeg, kAbs}), {{1, -2}}));
}

TEST_F(PlanTest, AGroupWaitsUntilAllOfItCanRunInOneStep) {
  Add("a", 0.5, {kNeg, kAdd}).together = {kNeg, kAdd};
  Add("b", 0.5, {kAbs});
  ModelBuilder b;
  const OperandId x = b.Input(Float32Tensor({2}));
  const OperandId early = b.Apply(kNeg, {x});
  const OperandId late = b.Apply(kFloor, {b.Apply(kAbs, {x})});
  b.Output(b.Apply(kAdd, {early, late, kPlain}));
  std::swap(candidates[1], candidates[2]);  // So that a's queue is drained before b's.
  EXPECT_TRUE(RunsAs("b cpu a", b.Build().value(), {{1.5, -2.5}}));
}

TEST_F(PlanTest, WhatLiesBetweenTheMembersOfAGroupGoesWithThem) {
  TestDevice& device = Add("a", 0.5, {kNeg, kAbs});
  device.together = {kNeg, kAbs};
  Add("fastest", 0.1, {kFloor});
  const ValidatedModel model = ChainOf({kNeg, kFloor, kAbs});
  EXPECT_TRUE(RunsAs("cpu fastest cpu", model, {{1.5, -2.5}}));
  device.only.insert(kFloor);
  EXPECT_TRUE(RunsAs("simple a", model, {{1.5, -2.5}}));
}

TEST_F(PlanTest, OfTwoGroupsThatOverlapOneIsGivenUp) {
  candidates.clear();
  Add("a", 0.5, {kNeg, kFloor}).together = {kNeg, kFloor};
  Add("b", 0.1, {kFloor, kAbs}).together = {kFloor, kAbs};
  const ValidatedModel model = ChainOf({kNeg, kFloor, kAbs});
  EXPECT_TRUE(Fails(Make(model), absl::StatusCode::kUnimplemented, "it must stay with"));
  Add("c", 1, {kAbs});
  EXPECT_TRUE(RunsAs("a c", model, {{1.5, -2.5}}));
}

TEST_F(PlanTest, WeighingKeepsAGroupWhole) {
  TestDevice& grouped = Add("grouped", 0.5, {kNeg, kAbs});
  grouped.together = {kNeg, kAbs};
  TestDevice& fastest = Add("fastest", 0.1, {kAbs, kFloor});
  cpu->stated.capabilities.speed = {1, 0, 1e9};
  grouped.stated.capabilities.speed = {100, 0, 1e9};
  fastest.stated.capabilities.speed = {1e4, 0, 1e9};
  const ValidatedModel model = ChainOf({kNeg, kAbs, kFloor});
  ASSERT_TRUE(RunsAs("grouped fastest", model, {{1.5, -2.5}}));
  EXPECT_THAT(Make(model).value()->main().steps[0].operations, ElementsAre(0, 1));
}

}  // namespace
}  // namespace nnhal::plan
