// Loops that are written with general operations, on tensors of rank 0.
#include "client/model_builder.h"
#include "hal/operations/built_in_types.h"
#include "tests/driver/loops/fixture.h"

namespace nnhal::terms {
namespace {

using built_in::General;
using testing::ElementsAre;
using enum OperationType;

OperandInfo Rank0(const OperandInfo& info) { return info.WithExactShape({}); }

// Sums the elements of a list, which a counter of the type `Integer` indexes.
template <typename Integer>
ValidatedModel SumOfList(const OperandInfo& counter, Activation activation = Activation::kNone) {
  const auto inputs_of = [&](ModelBuilder& builder) {
    return std::vector{builder.Input(Rank0(counter)), builder.Input(Rank0(Float32Tensor({}))),
                       builder.Input(Float32Tensor({8}))};
  };
  ModelBuilder condition;
  condition.Output(condition.Apply(
      General(kLess), {inputs_of(condition)[0], condition.Constant<Integer>(counter, {8})}));

  ModelBuilder body;
  const std::vector<OperandId> v = inputs_of(body);
  body.Output(body.Apply(General(kAdd), {v[0], body.Constant<Integer>(counter, {1}), activation}));
  body.Output(body.Apply(General(kAdd),
                         {v[1], body.Apply(General(kGather), {v[2], 0, v[0]}), Activation::kNone}));

  ModelBuilder main;
  const OperandId list = main.Input(Float32Tensor({8}));
  const std::vector<OperandOrScalar> inputs = {
      main.Reference(std::move(condition)), main.Reference(std::move(body)),
      main.Constant<Integer>(counter, {0}), main.Constant<float>(Float32Tensor({}), {0}), list};
  for (const OperandId result : main.ApplyMany(kWhile, inputs, 2)) main.Output(result);
  return main.Build().value();
}

Numbers List() { return {1, 2, 3, 4, 5, 6, 7, 8}; }

TEST_F(LoopTest, ACounterOfRankZeroIsFollowedAndItsGatherBecomesAView) {
  const ValidatedModel model = SumOfList<int32_t>(Int32Tensor({}));
  EXPECT_THAT(Checked(model, {List()}), ElementsAre(8, 36));
  const std::shared_ptr<PreparedModel> prepared = cpu.Prepare(model);
  EXPECT_EQ(LoopOf(*prepared).treatment, "repeated");
  EXPECT_EQ(prepared->Describe().value().commands.size(), 1U);
}

TEST_F(LoopTest, AnInt64CounterIsNotTakenForAnInt32) {
  const ValidatedModel model = SumOfList<int64_t>(Int64Tensor({}));
  EXPECT_THAT(Checked(model, {List()}), ElementsAre(8, 36));
  EXPECT_EQ(LoopOf(*cpu.Prepare(model)).trip_count, std::nullopt);
}

// Counts the passes, of 8, in which the counter as an int64 times `factor` is below `limit`.
ValidatedModel CountBelow(int64_t factor, int64_t limit) {
  const OperandInfo narrow = Int32Tensor({1});
  const OperandInfo wide = Int64Tensor({1});
  ModelBuilder condition;
  const OperandId counter = condition.Input(narrow);
  const OperandId product = condition.Apply(
      General(kMul), {condition.Apply(General(kCast), {counter}, wide),
                      condition.Constant<int64_t>(wide, {factor}), Activation::kNone});
  const OperandId is_below =
      condition.Apply(General(kLess), {product, condition.Constant<int64_t>(wide, {limit})});
  condition.Output(condition.Apply(
      kLogicalAnd, {is_below, condition.Apply(kLess, {counter, condition.Ints({8})})}));
  ModelBuilder body;
  body.Output(body.Apply(kAdd, {body.Input(narrow), body.Ints({1}), Activation::kNone}));
  ModelBuilder main;
  main.Output(main.Apply(kWhile, {main.Reference(std::move(condition)),
                                  main.Reference(std::move(body)), main.Input(narrow)}));
  return main.Build().value();
}

TEST_F(LoopTest, AnInt64IsFollowedOnlyWhereItFits32Bits) {
  const struct {
    int64_t factor;
    int64_t limit;
    int64_t passes;
    const char* treatment;
  } cases[] = {{1, 5, 5, "closed form"},
               {1, (int64_t{1} << 32) + 5, 8, "interpreted"},
               {1 << 30, INT32_MAX, 2, "interpreted"}};
  for (const auto& [factor, limit, passes, treatment] : cases) {
    const ValidatedModel model = CountBelow(factor, limit);
    EXPECT_THAT(Checked(model, {{0}}), ElementsAre(passes));
    EXPECT_EQ(LoopOf(*cpu.Prepare(model)).treatment, treatment);
  }
}

// Nothing reads the row, so no index that is out of range ends the loop either.
TEST_F(LoopTest, ALoopOverRowsThatNeverEndsKeepsItsTimeout) {
  const OperandInfo counter = Int32Tensor({1});
  const OperandInfo list = Float32Tensor({8});
  ModelBuilder condition;
  condition.Output(condition.Apply(kNotEqual, {condition.Input(counter), condition.Ints({7})}));
  condition.Input(list);
  ModelBuilder body;
  const OperandId i = body.Input(counter);
  body.Apply(General(kGather), {body.Input(list), 0, i});
  body.Output(body.Apply(kAdd, {i, body.Ints({2}), Activation::kNone}));
  ModelBuilder main;
  main.Output(
      main.Apply(kWhile, {main.Reference(std::move(condition)), main.Reference(std::move(body)),
                          main.Ints({0}), main.Input(list)}));
  EXPECT_TRUE(Fails(RunOn(*cpu_without_loops.Prepare(main.Build().value()), {List()},
                          {.deadline = DeadlineAfter(std::chrono::seconds(10)),
                           .loop_timeout = std::chrono::milliseconds(1)}),
                    absl::StatusCode::kDeadlineExceeded, "loop timeout"));
}

TEST_F(LoopTest, AClampedCounterHasNoTripCount) {
  EXPECT_EQ(
      LoopOf(*cpu.Prepare(SumOfList<int32_t>(Int32Tensor({}), Activation::kRelu6))).trip_count,
      std::nullopt);
}

TEST_F(LoopTest, TheBuiltInDivisionsAreFollowed) {
  const struct {
    OperationType type;
    int32_t dividend;
    int64_t passes;
  } cases[] = {{built_in::kFloorMod, -7, 13},
               {built_in::kTruncateDiv, -7, 9},
               {built_in::kTruncateDiv, -10, 8},
               {built_in::kTruncateDiv, 7, 11}};
  for (const auto& [type, dividend, passes] : cases) {
    const OperandInfo integer = Int32Tensor({1});
    ModelBuilder condition;
    const OperandId counter = condition.Input(integer);
    const OperandId result = condition.Apply(type, {condition.Input(integer), condition.Ints({5})});
    condition.Output(condition.Apply(
        kLess,
        {counter, condition.Apply(kAdd, {result, condition.Ints({10}), Activation::kNone})}));
    ModelBuilder body;
    body.Output(body.Apply(kAdd, {body.Input(integer), body.Ints({1}), Activation::kNone}));
    body.Input(integer);
    ModelBuilder main;
    main.Output(
        main.Apply(kWhile, {main.Reference(std::move(condition)), main.Reference(std::move(body)),
                            main.Ints({0}), main.Input(integer)}));

    const ValidatedModel model = main.Build().value();
    EXPECT_THAT(Checked(model, {{static_cast<double>(dividend)}}), ElementsAre(passes));
    EXPECT_EQ(LoopOf(*cpu.Prepare(model)).treatment, "closed form");
  }
}

}  // namespace
}  // namespace nnhal::terms
