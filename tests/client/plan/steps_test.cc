// Which device gets what, and the steps that come of it.
#include <filesystem>

#include "client/extensions.h"
#include "hal/limits.h"
#include "tests/client/plan/fixture.h"
#include "tests/driver/extended_backend.h"
#include "vendor/cpu/cpu_backend.h"

namespace nnhal::plan {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using enum OperandLifetime;

std::vector<OperandLifetime> Lifetimes(const ValidatedModel& model) {
  std::vector<OperandLifetime> lifetimes;
  for (const Operand& operand : model->main.operands) {
    lifetimes.push_back(operand.lifetime);
  }
  return lifetimes;
}

ValidatedModel ModelOf(const ValidatedModel& source, const Plan& plan, size_t step) {
  return ModelOfStep(source, plan, kMainSubgraph, step).value().model;
}

TEST_F(PlanTest, TheBetterOfTwoCapableDevicesGetsTheModelUnchanged) {
  Add("good", 0.5);
  Add("best", 0.25);
  Add("as_good", 0.25);
  const ValidatedModel model = AddThenMul();
  EXPECT_TRUE(RunsAs("simple best", model, {{1, 2}}));
  EXPECT_EQ(ModelOf(model, *Make(model).value(), 0).shared(), model.shared());
}

TEST_F(PlanTest, TheCpuWinsATieWithoutAQuery) {
  Add("equal", 1).query_outcome = GeneralFailure("it was asked");
  Add("worse", 2);
  EXPECT_TRUE(RunsAs("simple cpu", AddThenMul(), {{1, 2}}));
  EXPECT_THAT(warnings, ElementsAre());
}

TEST_F(PlanTest, EachOfTwoOperationsGetsAModelOfItsOwn) {
  Add("a", 0.5, {kAdd});
  Add("b", 0.5, {kMul});
  const ValidatedModel model = AddThenMul(Float32Tensor({2}), /*relaxed=*/true);
  ASSERT_TRUE(RunsAs("a b", model, {{1, 2}}));
  const auto plan = Make(model).value();
  const PlanStep& add = plan->main().steps[0];
  const PlanStep& mul = plan->main().steps[1];
  const ValidatedModel adding = ModelOf(model, *plan, 0);
  const ValidatedModel multiplying = ModelOf(model, *plan, 1);
  const int32_t x = model->main.inputs[0];
  const int32_t sum = model->main.operations[0].outputs[0];
  EXPECT_THAT(add.inputs, ElementsAre(x));
  EXPECT_THAT(add.outputs, ElementsAre(sum));
  EXPECT_THAT(Lifetimes(adding), ElementsAre(kSubgraphInput, kConstantCopy, kSubgraphOutput));
  EXPECT_THAT(adding->main.operations[0].inputs, ElementsAre(0, 0, 1));
  EXPECT_THAT(mul.inputs, ElementsAre(x, sum));
  EXPECT_EQ(mul.outputs, model->main.outputs);
  EXPECT_THAT(Lifetimes(multiplying),
              ElementsAre(kSubgraphInput, kSubgraphInput, kConstantCopy, kSubgraphOutput));
  EXPECT_THAT(multiplying->main.inputs, ElementsAre(1, 0));
  EXPECT_TRUE(multiplying->relax_float32_to_float16);
}

TEST_F(PlanTest, ADeviceComesBackAfterTheCpuAndSharesThePoolOfConstants) {
  Add("a", 0.5, {kAdd});
  ModelBuilder b;
  const OperandId x = b.Input(Float32Tensor({100}));
  const OperandId large = b.Constant(Float32Tensor({100}), std::vector<float>(100, 3));
  const OperandId product = b.Apply(kMul, {b.Apply(kAdd, {x, large, kPlain}), x, kPlain});
  b.Output(b.Apply(kAdd, {product, large, kPlain}));
  const ValidatedModel model = b.Build().value();
  ASSERT_TRUE(RunsAs("a cpu a", model, {Numbers(100, 2)}));
  const auto plan = Make(model).value();
  EXPECT_EQ(ModelOf(model, *plan, 2)->pools, model->pools);
  EXPECT_THAT(ModelOf(model, *plan, 1)->pools, ElementsAre());
}

TEST_F(PlanTest, ArgumentsOfAStepComeInOrderOfTheirKind) {
  Add("a", 0.5, {kAdd});
  Add("b", 0.5, {kMul});
  Add("c", 0.5, {kSub});
  ModelBuilder b;
  const OperandId x = b.Input(Float32Tensor({2}));
  const OperandId early = b.Apply(kAdd, {x, x, kPlain});
  const OperandId shown = b.Apply(kAdd, {early, x, kPlain});
  const OperandId product = b.Apply(kMul, {b.Apply(kMul, {shown, early, kPlain}), x, kPlain});
  b.Output(b.Apply(kAbs, {b.Apply(kSub, {x, product, kPlain})}));
  b.Output(shown);
  const ValidatedModel model = b.Build().value();
  ASSERT_TRUE(RunsAs("a b c cpu", model, {{1, 2}}));
  const auto plan = Make(model).value();
  EXPECT_THAT(plan->main().steps[0].outputs, ElementsAre(shown.index, early.index));
  EXPECT_THAT(plan->main().steps[1].inputs, ElementsAre(x.index, early.index, shown.index));
}

TEST_F(PlanTest, LaterDevicesGoFirstAndIndependentStepsShareAWave) {
  Add("a", 0.5, {kAdd});
  Add("b", 0.5, {kMul});
  Add("c", 0.5, {kSub});
  ModelBuilder b;
  const OperandId x = b.Input(Float32Tensor({2}));
  b.Output(b.Apply(kSub, {b.Apply(kAdd, {x, x, kPlain}), b.Apply(kMul, {x, x, kPlain}), kPlain}));
  const ValidatedModel model = b.Build().value();
  ASSERT_TRUE(RunsAs("b a c", model, {{1, 5}}));
  const auto plan = Make(model).value();
  EXPECT_THAT(plan->main().steps,
              ElementsAre(testing::Field(&PlanStep::wave, 0), testing::Field(&PlanStep::wave, 0),
                          testing::Field(&PlanStep::wave, 1)));
}

TEST_F(PlanTest, TheArenaIsReusedAlongAChain) {
  Add("a", 0.5, {kAdd});
  ModelBuilder b;
  OperandId x = b.Input(Float32Tensor({256}));
  for (int i = 0; i < 3; ++i) x = b.Apply(kNeg, {b.Apply(kAdd, {x, x, kPlain})});
  b.Output(x);
  const ValidatedModel model = b.Build().value();
  ASSERT_TRUE(RunsAs("a cpu a cpu a cpu", model, {Numbers(256, 1)}));
  EXPECT_EQ(Make(model).value()->main().arena_end, 2 * 1024);
}

TEST_F(PlanTest, TheFigureIsThatOfTheFirstInputsTypeAndThePreference) {
  Capabilities& figures = Add("a", 2).stated.capabilities;
  figures.relaxed_tensor = {0.5, 2};
  EXPECT_EQ(Layout(AddThenMul()), "simple cpu");
  EXPECT_EQ(Layout(AddThenMul(Float32Tensor({2}), /*relaxed=*/true)), "simple a");
  options.prepare.preference = Preference::kLowPower;
  EXPECT_EQ(Layout(AddThenMul(Float32Tensor({2}), /*relaxed=*/true)), "simple cpu");
  options.prepare.preference = Preference::kSustainedSpeed;

  const OperandInfo types[] = {Float32Tensor({2}), Float16Tensor({2}), Int32Tensor({2}),
                               Uint8Tensor({2}, 0.5, 0), Int8Tensor({2}, 0.5, 0)};
  for (const OperandInfo& listed : types) {
    for (const float figure : {0.5F, 2.0F}) {
      figures.operands = {{listed.type, {figure, 1}}};
      for (const OperandInfo& type : types) {
        EXPECT_EQ(Layout(AddThenMul(type)),
                  type == listed && figure < 1 ? "simple a" : "simple cpu");
      }
    }
  }
}

TEST_F(PlanTest, ADeviceThatDoesNotAnswerSupportsNothing) {
  Add("mute", 0.1F).query_outcome = GeneralFailure("it is busy");
  EXPECT_EQ(Layout(AddThenMul()), "simple cpu");
  EXPECT_THAT(warnings, ElementsAre("planning without mute: it is busy"));
}

TEST_F(PlanTest, AnOperationThatNoOneSupportsIsNamedWithEachReason) {
  candidates.clear();
  Add("a", 0.5, {kAdd});
  Add("b", 0.5, {kSub});
  EXPECT_TRUE(Fails(Make(AddThenMul()), absl::StatusCode::kUnimplemented,
                    "no device supports operation 1 (MUL) (a: it is not on the list; b: it is"));
}

TEST_F(PlanTest, AVendorsOperationGoesToItsBestDeviceHoweverSlow) {
  options.may_fall_back = true;
  ModelBuilder b;
  const Extension extension = ExtendedBackend().info().extensions[0];
  const OperandInfo pixels = ExtensionOperand(extension, ExtendedBackend::kPixels, {4}).value();
  const OperationType brighten{
      ExtensionCodeFor(extension.name, ExtendedBackend::kBrighten).value()};
  b.Output(b.Apply(brighten, {b.Input(pixels)}, pixels));
  const ValidatedModel model = b.Build().value();
  EXPECT_THAT(Layout(model), HasSubstr("no device supports operation 0"));
  Add("other", 0.5);
  EXPECT_THAT(Layout(model), HasSubstr("no device supports operation 0"));
  const auto add = [&](const char* name, float figure) -> TestDevice& {
    return Add(name, figure, {}, std::make_shared<ExtendedBackend>());
  };
  add("slower", 9);
  TestDevice& slow = add("slow", 3);
  EXPECT_EQ(Layout(model), "simple slow");
  slow.prepare_outcome = GeneralFailure("it cannot after all");
  EXPECT_THAT(Layout(model), HasSubstr("slow: it cannot after all"));
}

TEST_F(PlanTest, AStepWithNoInputOrNoOutputSendsTheWholeModelToTheCpu) {
  Add("a", 0.5, {kMul});
  for (const bool is_dead : {false, true}) {
    ModelBuilder b;
    const OperandId x = b.Input(Float32Tensor({1}));
    const OperandId factor = is_dead ? x : b.Constant<float>(Float32Tensor({1}), {3});
    const OperandId product = b.Apply(kMul, {factor, factor, kPlain});
    b.Output(b.Apply(kAdd, {x, is_dead ? x : product, kPlain}));
    const ValidatedModel model = b.Build().value();
    const char* cause = is_dead ? "nothing reads its results" : "it reads nothing but constants";
    options.may_fall_back = false;
    EXPECT_TRUE(Fails(Make(model), absl::StatusCode::kInternal, cause));
    options.may_fall_back = true;
    EXPECT_TRUE(RunsAs("simple cpu", model, {{2}}));
    EXPECT_THAT(std::exchange(warnings, {}), ElementsAre(HasSubstr(cause)));
  }
}

TEST_F(PlanTest, WorkOnConstantsGoesWithEachReaderWhereAllDevicesFoldIt) {
  candidates = {{std::make_shared<TestDevice>("cpu", 1, cpu::CreateBackend()), "cpu", true}};
  Add("a", 0.5, {kAdd}, cpu::CreateBackend());
  ModelBuilder b;
  const OperandId x = b.Input(Float32Tensor({1}));
  const OperandId folded =
      b.Apply(kAbs, {b.Apply(kNeg, {b.Constant<float>(Float32Tensor({1}), {3})})});
  b.Output(b.Apply(kMul, {b.Apply(kAdd, {x, folded, kPlain}), folded, kPlain}));
  const ValidatedModel model = b.Build().value();
  ASSERT_TRUE(RunsAs("a cpu", model, {{2}}));
  EXPECT_THAT(Make(model).value()->main().steps[1].operations, ElementsAre(0, 1, 3));
}

TEST_F(PlanTest, IfIsInterpretedOnlyToReachAnotherDevice) {
  TestDevice& device = Add("a", 0.5, {kAdd, kMul});
  for (const double taken : {0, 1}) {
    EXPECT_TRUE(RunsAs("branch a jump a", Branching(), {{taken}, {3, 4}}));
  }
  for (int unknown = 1; unknown < 8; ++unknown) {
    const auto shape = [&](int bit) { return Dimensions{(unknown & bit) != 0 ? 0 : 2}; };
    EXPECT_TRUE(RunsAs("simple cpu", Branching(shape(1), shape(2), shape(4)), {{1}, {3, 4}}));
  }
  device.only = {kSub};
  EXPECT_EQ(Layout(Branching()), "simple cpu");
  device.only = {};
  EXPECT_EQ(Layout(Branching()), "simple a");

  device.only = {kAdd, kMul};
  candidates.erase(candidates.begin());
  EXPECT_THAT(Layout(Branching()), HasSubstr("no device supports operation 0 (IF)"));
}

TEST_F(PlanTest, WhileIsInterpretedOnlyToReachAnotherDevice) {
  TestDevice& device = Add("a", 0.5, {kAdd});
  for (const double passes : {0, 1, 2, 5}) {
    EXPECT_TRUE(RunsAs("loop cpu jump a jump", Doubling(), {{1, 3}, {passes}}));
  }
  EXPECT_TRUE(RunsAs("simple cpu", Doubling({0}), {{1, 3}, {2}}));
  device.only = {};
  EXPECT_EQ(Layout(Doubling()), "simple a");
}

TEST_F(PlanTest, ASubgraphThatIsUsedAtEveryLevelIsPlannedOnce) {
  Add("a", 0.5, {kAdd});
  ModelBuilder inner;
  inner.Input(BoolTensor({1}));
  const OperandId first = inner.Input(Float32Tensor({1}));
  inner.Output(inner.Apply(kAdd, {first, first, kPlain}));
  constexpr int kLevels = 30;
  for (int level = 0; level < kLevels; ++level) {
    ModelBuilder outer;
    const OperandId condition = outer.Input(BoolTensor({1}));
    const OperandId x = outer.Input(Float32Tensor({1}));
    const OperandId both = outer.Reference(std::move(inner));
    outer.Output(outer.Apply(kIf, {condition, both, both, condition, x}));
    inner = std::move(outer);
  }
  ASSERT_OK_AND_ASSIGN(const auto plan, Make(inner.Build().value()));
  EXPECT_EQ(plan->blocks.size(), kLevels + 1);
  EXPECT_THAT(RunOn(*PlannedModel::Of(plan), {{1}, {4}}).value(), ElementsAre(ElementsAre(8)));
}

TEST_F(PlanTest, APlanWithTooManyStepsIsGivenUp) {
  Add("a", 0.5, {kAbs});
  ModelBuilder b;
  OperandId x = b.Input(Float32Tensor({1}));
  for (size_t i = 0; i <= kMaxPlanSteps; ++i) x = b.Apply(i % 2 == 0 ? kAbs : kNeg, {x});
  b.Output(x);
  EXPECT_THAT(Layout(b.Build().value()), HasSubstr("more than 1000 steps"));
}

class TokenTest : public PlanTest {
 protected:
  ~TokenTest() override { std::filesystem::remove_all(folder); }

  std::vector<std::string> Tokens(const ValidatedModel& model) {
    std::vector<std::string> tokens;
    device.stated.model_cache_files = 1;
    device.stated.saves_work = true;
    device.on_prepare = [&](const std::string& token) { tokens.push_back(token); };
    EXPECT_EQ(Make(model).status(), absl::OkStatus());
    return tokens;
  }

  const std::string folder = Text(testing::TempDir(), "plan-tokens-", getpid());
  TestDevice& device = Add("a", 0.5);
};

TEST_F(TokenTest, DependOnAllThatACompilationDoes) {
  EXPECT_THAT(Tokens(AddThenMul()), ElementsAre(""));
  options.cache = {folder, "mine"};
  std::set<std::string> seen;
  const auto expect_new_ones = [&](const char* after) {
    for (const auto& only : {std::set<OperationType>(), {kAdd}, {kMul}}) {
      device.only = only;
      const std::vector<std::string> tokens = Tokens(AddThenMul());
      ASSERT_THAT(tokens, ElementsAre(testing::SizeIs(kCacheTokenBytes)));
      EXPECT_EQ(Tokens(AddThenMul()), tokens);
      EXPECT_TRUE(seen.insert(tokens[0]).second) << after;
    }
  };
  expect_new_ones("the partition");
  device.stated.name = "b";
  expect_new_ones("the name");
  device.stated.version = "2";
  expect_new_ones("the version");
  options.prepare.preference = Preference::kLowPower;
  expect_new_ones("the preference");
  options.prepare.priority = Priority::kHigh;
  expect_new_ones("the priority");
  options.cache->token = "yours";
  expect_new_ones("the caller's token");

  device.only = {kAdd, kMul};
  const std::vector<std::string> of_branches = Tokens(Branching());
  ASSERT_EQ(of_branches.size(), 2);
  EXPECT_NE(of_branches[0], of_branches[1]);
}

TEST_F(TokenTest, WithoutOneTheModelsOutlineTellsModelsApart) {
  options.cache = {.path = folder};
  EXPECT_EQ(Tokens(AddThenMul()), Tokens(AddThenMul()));
  EXPECT_NE(Tokens(AddThenMul()), Tokens(AddThenMul(Float32Tensor({3}))));
  EXPECT_NE(Tokens(AddThenMul()), Tokens(AddThenMul(Float32Tensor({2}), /*relaxed=*/true)));
  EXPECT_TRUE(std::filesystem::is_empty(folder));  // This device has saved nothing.
}

TEST_F(TokenTest, AFolderThatCannotBeMadeIsNoError) {
  options.cache = {"/dev/null/below a file", "mine"};
  EXPECT_THAT(Tokens(AddThenMul()), ElementsAre(""));
}

TEST_F(TokenTest, ADeviceWithNoWorkToSaveLeavesTheFolderAlone) {
  options.cache = {folder, "mine"};
  device.stated.model_cache_files = 1;
  ASSERT_EQ(Layout(AddThenMul()), "simple a");
  EXPECT_FALSE(std::filesystem::exists(folder));
}

class WeighingTest : public PlanTest {
 protected:
  WeighingTest() {
    cpu->stated.capabilities.speed = {1e9, 1e-6, 1e15};
    device.stated.capabilities.speed = {1e10, 100e-6, 1e9};
  }

  // A FULLY_CONNECTED layer for each size, with an ABS after each.
  static ValidatedModel Layers(const std::vector<int64_t>& sizes) {
    ModelBuilder b;
    OperandId x = b.Input(Float32Tensor({1, sizes[0]}));
    for (const int64_t size : sizes) {
      const int64_t before = b.Info(x).dimensions[1];
      const auto weights =
          b.Constant(Float32Tensor({size, before}), std::vector<float>(size * before));
      const auto bias = b.Constant(Float32Tensor({size}), std::vector<float>(size));
      x = b.Apply(kAbs, {b.Apply(kFullyConnected, {x, weights, bias, kPlain})});
    }
    b.Output(x);
    return b.Build().value();
  }

  TestDevice& device = Add("a", 0.1F, {kFullyConnected});
};

TEST_F(WeighingTest, AnIslandMustPayForItsCrossings) {
  EXPECT_EQ(Layout(Layers({8, 8, 8})), "simple cpu");
  const ValidatedModel mixed = Layers({8, 8, 1024, 1024, 8, 8});
  Explanation explanation;
  ASSERT_OK_AND_ASSIGN(const auto plan, Make(mixed, &explanation));
  ASSERT_EQ(LayoutOf(*plan), "cpu a cpu");
  EXPECT_THAT(plan->main().steps[1].operations, ElementsAre(6));
  const auto& operations = explanation.blocks[0].steps[0].operations;
  EXPECT_EQ(operations[0].elsewhere[0].why_not, "the gain would not pay for the crossing");
  EXPECT_EQ(operations[1].elsewhere[0].why_not, "unsupported: it is not on the list");
  EXPECT_EQ(explanation.blocks[0].steps[1].operations[0].elsewhere[0].why_not,
            "slower: 1 against 0.1");

  device.stated.capabilities.speed->bytes_per_second = 1e6;
  EXPECT_EQ(Layout(mixed), "simple cpu");
  device.stated.capabilities.speed.reset();
  EXPECT_EQ(Layout(Layers({8, 8})), "a cpu a cpu");
}

TEST_F(WeighingTest, ALoopWithASmallBodyIsNotTakenApart) {
  device.only = {kAdd};
  device.stated.capabilities.speed->bytes_per_second = 1e12;
  EXPECT_EQ(Layout(Doubling()), "simple cpu");
  EXPECT_EQ(Layout(Doubling({1 << 22})), "loop cpu jump a jump");
}

}  // namespace
}  // namespace nnhal::plan
