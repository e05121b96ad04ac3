// What a plan holds of its model, and when it loads it again.
#include "hal/validation/model_origin.h"
#include "tests/client/plan/fixture.h"

namespace nnhal::plan {
namespace {

using testing::ElementsAre;

// y = (x + 3) * 3 + 3, with the threes in a pool.
ValidatedModel WithWeights() {
  ModelBuilder b;
  const OperandId x = b.Input(Float32Tensor({100}));
  const OperandId threes = b.Constant(Float32Tensor({100}), std::vector<float>(100, 3));
  const OperandId product = b.Apply(kMul, {b.Apply(kAdd, {x, threes, kPlain}), threes, kPlain});
  b.Output(b.Apply(kAdd, {product, threes, kPlain}));
  return b.Build().value();
}

class SourceModelTest : public PlanTest {
 protected:
  SourceModelTest() { options.may_fall_back = true; }

  ValidatedModel Load() {
    ++loads;
    const ValidatedModel model = WithWeights();
    latest = model.shared();
    return model.WithOrigin(
        std::make_shared<ModelOrigin>(ModelOrigin{"name", [this] { return Load(); }}));
  }

  int loads = 0;
  std::weak_ptr<const Model> latest;
};

TEST_F(SourceModelTest, TheStepsThatFallBackInOneRunShareOneLoad) {
  TestDevice& adder = Add("a", 0.5, {kAdd});
  ASSERT_OK_AND_ASSIGN(const auto plan, Make(Load()));
  ASSERT_EQ(LayoutOf(*plan), "a cpu a");
  EXPECT_TRUE(latest.expired());

  *adder.on_submit = [] { return GeneralFailure("it is broken"); };
  for (int run = 0; run < 2; ++run) {
    EXPECT_THAT(RunOn(*PlannedModel::Of(plan), {Numbers(100, 1)}).value(),
                ElementsAre(Numbers(100, 15)));
    EXPECT_EQ(loads, 2);
    EXPECT_TRUE(latest.expired());
  }
  EXPECT_EQ(warnings.size(), 4);
}

TEST_F(SourceModelTest, TheWholeModelIsLoadedOnlyWhenItFallsBack) {
  TestDevice& device = Add("a", 0.5);
  const auto prepared = Prepare(Load());
  ASSERT_OK(RunOn(*prepared, {Numbers(100, 1)}));
  EXPECT_EQ(loads, 1);
  *device.on_submit = [] { return GeneralFailure("it is broken"); };
  EXPECT_THAT(RunOn(*prepared, {Numbers(100, 1)}).value(), ElementsAre(Numbers(100, 15)));
  EXPECT_EQ(loads, 2);
}

}  // namespace
}  // namespace nnhal::plan
