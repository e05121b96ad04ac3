// Int64, rank 0 and empty tensors between the steps of a plan.
#include "hal/model/elements.h"
#include "hal/operations/built_in_types.h"
#include "tests/client/plan/fixture.h"

namespace nnhal::plan {
namespace {

using built_in::General;
using testing::ElementsAre;
using testing::HasSubstr;

OperandInfo RankZero(const OperandInfo& kind) { return kind.WithExactShape({}); }

// y = (x + x) * x.
ValidatedModel GeneralAddThenMul(const OperandInfo& type) {
  ModelBuilder b;
  const OperandId x = b.Input(type);
  b.Output(b.Apply(General(kMul), {b.Apply(General(kAdd), {x, x, kPlain}), x, kPlain}));
  return b.Build().value();
}

TEST_F(PlanTest, Int64OfRankZeroCrossesWithAllItsBits) {
  Add("a", 0.5, {General(kAdd)});
  const ValidatedModel model = GeneralAddThenMul(RankZero(Int64Tensor({})));
  ASSERT_OK_AND_ASSIGN(const auto plan, Make(model));
  ASSERT_EQ(LayoutOf(*plan), "a cpu");
  EXPECT_EQ(plan->main().temporaries.size(), 1);
  const auto prepared = PlannedModel::Of(plan);
  constexpr int64_t kInput = (int64_t{1} << 30) + 1;
  for (const bool is_fenced : {false, true}) {
    const TestRun run(prepared->interface(), {{kInput}});
    ASSERT_OK_AND_ASSIGN(const auto request, ValidateRequest(run.request, prepared->interface()));
    if (is_fenced) {
      ASSERT_OK(prepared->ExecuteFenced(request, {}, {}).value()->Wait());
    } else {
      EXPECT_THAT(prepared->Execute(request, {}).value().output_shapes[0].dimensions,
                  ElementsAre());
    }
    EXPECT_EQ(LoadAs<int64_t>(run.request.pools[1].memory->data(), 0), 2 * kInput * kInput);
  }
}

TEST_F(PlanTest, EmptyTensorsCrossWhetherTheyAreDeclaredOrNot) {
  Add("a", 0.5, {General(kAdd)});
  for (const OperandInfo& type : {Float32Tensor({}).WithExactShape({0}), Float32Tensor({0})}) {
    const ValidatedModel model = GeneralAddThenMul(type);
    EXPECT_TRUE(RunsAs("a cpu", model, {{}}));
    EXPECT_THAT(RunOn(*Prepare(model), {{}}).value(), ElementsAre(ElementsAre()));
  }
}

TEST_F(PlanTest, RankZeroCrossesWhereOnlyTheRunSaysSo) {
  Add("a", 0.5, {General(kAdd)});
  const auto prepared = Prepare(GeneralAddThenMul(Float32Tensor({})));
  TestRun run(prepared->interface(), {{3}});
  run.request.inputs[0].dimensions = {};
  run.request.inputs[0].is_exact = true;
  ASSERT_OK_AND_ASSIGN(const auto request, ValidateRequest(run.request, prepared->interface()));
  ASSERT_OK_AND_ASSIGN(const ExecutionResult result, prepared->Execute(request, {}));
  EXPECT_THAT(result.output_shapes[0].dimensions, ElementsAre());
  EXPECT_THAT(run.Outputs(result), ElementsAre(ElementsAre(18)));
}

TEST_F(PlanTest, GeneralTensorsFallBack) {
  options.may_fall_back = true;
  *Add("a", 0.5, {General(kAdd)}).on_submit = [] { return GeneralFailure("it is broken"); };
  EXPECT_TRUE(RunsAs("a cpu", GeneralAddThenMul(RankZero(Int64Tensor({}))), {{3}}));
  EXPECT_THAT(warnings, ElementsAre(HasSubstr("step 0 on a failed")));
}

TEST_F(PlanTest, AnInterpretedIfTakesAConditionOfRankZero) {
  Add("a", 0.5, {General(kAdd)});
  const OperandInfo number = RankZero(Int64Tensor({}));
  ModelBuilder b;
  const auto branch = [&](OperationType type) {
    ModelBuilder inner;
    const OperandId x = inner.Input(number);
    inner.Output(inner.Apply(General(type), {x, x, kPlain}));
    return b.Reference(std::move(inner));
  };
  const OperandId condition = b.Input(RankZero(BoolTensor({})));
  b.Output(b.Apply(kIf, {condition, branch(kAdd), branch(kMul), b.Input(number)}));
  const ValidatedModel model = b.Build().value();
  ASSERT_EQ(Layout(model), "branch a jump cpu");
  EXPECT_THAT(RunOn(*Prepare(model), {{1}, {5}}).value(), ElementsAre(ElementsAre(10)));
  EXPECT_THAT(RunOn(*Prepare(model), {{0}, {5}}).value(), ElementsAre(ElementsAre(25)));
}

TEST_F(PlanTest, AnInterpretedLoopCarriesRankZeroAndEmptyValues) {
  Add("a", 0.5, {General(kAdd)});
  const OperandInfo number = RankZero(Int64Tensor({}));
  const OperandInfo empty = Float32Tensor({}).WithExactShape({0, 3});
  const auto inputs = [&](ModelBuilder& inner) {
    return std::array{inner.Input(number), inner.Input(empty), inner.Input(number)};
  };
  ModelBuilder test;
  const auto tested = inputs(test);
  test.Output(test.Apply(General(kLess), {tested[0], tested[2]}));
  ModelBuilder body;
  const auto carried = inputs(body);
  for (const int i : {0, 1})
    body.Output(body.Apply(General(kAdd), {carried[i], carried[i], kPlain}));
  ModelBuilder b;
  for (const OperandId result : b.ApplyMany(
           kWhile,
           {b.Reference(std::move(test)), b.Reference(std::move(body)),
            b.Constant<int64_t>(number, {1}), b.Constant<float>(empty, {}), b.Input(number)},
           2)) {
    b.Output(result);
  }
  const ValidatedModel model = b.Build().value();
  ASSERT_EQ(Layout(model), "loop cpu jump a jump");
  EXPECT_THAT(RunOn(*Prepare(model), {{5e9}}).value(),
              ElementsAre(ElementsAre(0x1p33), ElementsAre()));
}

}  // namespace
}  // namespace nnhal::plan
