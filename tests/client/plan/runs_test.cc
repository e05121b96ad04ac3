// Running a plan: dynamic temporaries, fallback, fences, timeouts and driver buffers.
#include <atomic>
#include <future>

#include "client/plan/roles.h"
#include "hal/model/elements.h"
#include "tests/client/plan/fixture.h"
#include "tests/client/plan/random_model.h"

namespace nnhal::plan {
namespace {

using std::chrono::milliseconds;
using testing::ElementsAre;
using testing::HasSubstr;

absl::Status Broken() { return GeneralFailure("it is broken"); }

// On [x, paddings]: pads x twice and adds the two. The second output, if any, is the first of
// those.
ValidatedModel PadTwice(const Dimensions& sum_shape, bool shows_padded = false) {
  ModelBuilder b;
  const OperandId x = b.Input(Float32Tensor({2}));
  const OperandId paddings = b.Input(Int32Tensor({1, 2}));
  const OperandId first = b.Apply(kPad, {x, paddings});
  b.Output(b.Apply(kAdd, {first, b.Apply(kPad, {x, paddings}), kPlain}, Float32Tensor(sum_shape)));
  if (shows_padded) b.Output(first);
  return b.Build().value();
}

class DynamicTest : public PlanTest {
 protected:
  TestDevice& padder = Add("a", 0.5, {kPad});
  TestDevice& adder = Add("b", 0.5, {kAdd});
};

TEST_F(DynamicTest, TemporariesGetTheRoomTheyNeed) {
  EXPECT_TRUE(RunsAs("a b", PadTwice({5}), {{1, 2}, {1, 2}}));
  EXPECT_TRUE(RunsAs("a b", PadTwice({0}), {{1, 2}, {100, 2000}}));
  EXPECT_TRUE(RunsAs("a b", PadTwice({0}, /*shows_padded=*/true), {{1, 2}, {100, 2}}));
}

TEST_F(DynamicTest, AShapeIsLearnedAnewInEachRun) {
  const auto model = Prepare(PadTwice({0}));
  const auto burst = model->CreateBurst();
  for (const double before : {100, 0, 300, 7}) {
    const TestRun run(model->interface(), {{1, 2}, {before, 0}});
    ASSERT_OK_AND_ASSIGN(const auto result,
                         burst->Execute(*ValidateRequest(run.request, model->interface()), {}));
    Numbers expected(static_cast<size_t>(before));
    expected.insert(expected.end(), {2, 4});
    EXPECT_THAT(run.Outputs(result), ElementsAre(expected));
  }
}

TEST_F(DynamicTest, AShortOutputIsReportedWithTheShapesSoFarAndNeverFallsBack) {
  options.may_fall_back = true;
  const auto model = Prepare(PadTwice({0}, /*shows_padded=*/true));
  const auto shapes_with = [&](std::vector<int64_t> rooms) {
    const TestRun run(model->interface(), {{1, 2}, {100, 0}}, std::move(rooms));
    const auto result =
        model->Execute(*ValidateRequest(run.request, model->interface()), {}).value();
    std::string text;
    for (const auto& [shape, fits] : result.output_shapes)
      text += ShapeText(shape) + (fits ? "" : "!");
    return text;
  };
  EXPECT_EQ(shapes_with({408, 408}), "[102][102]");
  EXPECT_EQ(shapes_with({404, 408}), "[102]![102]");
  EXPECT_EQ(shapes_with({408, 404}), "[0][102]!");
  EXPECT_THAT(warnings, ElementsAre());
}

TEST_F(DynamicTest, AShortOutputSpillsIfAskedAndNoStepRunsTwice) {
  int submissions = 0;
  *padder.on_submit = *adder.on_submit = [&] {
    ++submissions;
    return absl::OkStatus();
  };
  const auto model = Prepare(PadTwice({0}, /*shows_padded=*/true));
  const auto burst = model->CreateBurst();
  for (const double before : {100, 300, 50}) {
    const TestRun run(model->interface(), {{1, 2}, {before, 0}}, {4, 4});
    ASSERT_OK_AND_ASSIGN(
        const auto result,
        burst->Execute(*ValidateRequest(run.request, model->interface()), {.spill_outputs = true}));
    ASSERT_EQ(result.spills.size(), 2);
    const auto last_of = [&](const Spill& spill) {
      return LoadAs<float>(spill.memory->data() + spill.offset, static_cast<int64_t>(before) + 1);
    };
    EXPECT_EQ(last_of(result.spills[0]), 4);
    EXPECT_EQ(last_of(result.spills[1]), 2);
    EXPECT_EQ(std::exchange(submissions, 0), 2);
  }
}

TEST_F(DynamicTest, AShapeThatADeviceHasInferredIsNoLongerDynamic) {
  ModelBuilder b;
  const OperandId x = b.Input(Float32Tensor({2}));
  const OperandId padded = b.Apply(kPad, {x, b.Constant<int32_t>(Int32Tensor({1, 2}), {1, 2})});
  b.Output(b.Apply(kAdd, {padded, padded, kPlain}));
  Model vague = *b.Build().value();
  vague.main.operands[padded.index].dimensions = {};
  const ValidatedModel model = ValidateModel(vague).value();
  EXPECT_TRUE(RunsAs("a b", model, {{1, 2}}));
  EXPECT_EQ(Make(model).value()->main().temporaries.size(), 1);
}

TEST_F(PlanTest, AnEmptyTensorPassesBetweenSteps) {
  Add("a", 0.5, {kStridedSlice});
  ModelBuilder b;
  const OperandId x = b.Input(Float32Tensor({2}));
  const OperandId part =
      b.Apply(kStridedSlice, {x, b.Ints({0}), b.Input(Int32Tensor({1})), b.Ints({1}), 0, 0, 0});
  b.Output(b.Apply(kConcatenation, {part, x, 0}));
  const ValidatedModel model = b.Build().value();
  EXPECT_TRUE(RunsAs("a cpu", model, {{1, 2}, {0}}));
  const auto prepared = Prepare(model);
  EXPECT_THAT(RunOn(*prepared, {{1, 2}, {0}}).value(), ElementsAre(ElementsAre(1, 2)));
  EXPECT_THAT(RunOn(*prepared, {{1, 2}, {1}}).value(), ElementsAre(ElementsAre(1, 1, 2)));
  EXPECT_THAT(warnings, ElementsAre());
}

TEST_F(PlanTest, AFailedPrepareFallsBackUnlessTheModelIsAtFault) {
  TestDevice& device = Add("a", 0.5, {kAdd});
  device.prepare_outcome = Broken();
  EXPECT_TRUE(Fails(Make(AddThenMul()), absl::StatusCode::kInternal, "step 0 on a: it is broken"));
  options.may_fall_back = true;
  EXPECT_TRUE(RunsAs("simple cpu", AddThenMul(), {{1, 2}}));
  EXPECT_THAT(warnings, ElementsAre(HasSubstr("step 0 on a: it is broken")));
  device.prepare_outcome = InvalidArgument("it is wrong");
  EXPECT_TRUE(IsRefused(Make(AddThenMul()), "it is wrong"));
}

TEST_F(PlanTest, AFailedRunFallsBackAndTheNextTriesTheDeviceAgain) {
  TestDevice& device = Add("a", 0.5);
  for (const auto& only : {std::set<OperationType>(), {kAdd}}) {
    device.only = only;
    *device.on_submit = Broken;
    options.may_fall_back = false;
    EXPECT_TRUE(
        Fails(RunOn(*Prepare(AddThenMul()), {{1, 2}}), absl::StatusCode::kInternal, "broken"));
    options.may_fall_back = true;
    const auto model = Prepare(AddThenMul());
    EXPECT_THAT(RunOn(*model, {{1, 2}}).value(), ElementsAre(ElementsAre(2, 8)));
    EXPECT_THAT(
        std::exchange(warnings, {}),
        ElementsAre(only.empty() ? "the whole model runs on cpu, since a failed: it is broken"
                                 : "step 0 on a failed, so it runs on cpu: it is broken"));
    int submissions = 0;
    *device.on_submit = [&] { return ++submissions, absl::OkStatus(); };
    EXPECT_THAT(RunOn(*model, {{1, 2}}).value(), ElementsAre(ElementsAre(2, 8)));
    EXPECT_EQ(submissions, 1);
  }
}

TEST_F(PlanTest, AStepThatFailsOnTheCpuTooLeadsToTheWholeModel) {
  options.may_fall_back = true;
  *Add("a", 0.5, {kAdd}).on_submit = Broken;
  *cpu->on_submit = [failures = 1]() mutable {
    return failures-- > 0 ? Broken() : absl::OkStatus();
  };
  EXPECT_TRUE(RunsAs("a cpu", AddThenMul(), {{1, 2}}));
  EXPECT_THAT(warnings, ElementsAre(HasSubstr("step 0 on a failed"), HasSubstr("the whole model")));
}

// Another model holds the loop's device for twice the timeout.
TEST_F(PlanTest, ALoopsTimeoutLeavesOutTheTimeThatItsStepsWaitForOthers) {
  constexpr milliseconds kTimeout{200};
  TestDevice& device = Add("a", 0.5, {kAdd});
  const auto model = Prepare(Doubling());
  const auto other = Prepare(AddThenMul());
  std::atomic<bool> is_held = false;
  *device.on_submit = [&] {
    if (!is_held.exchange(true)) std::this_thread::sleep_for(2 * kTimeout);
    return absl::OkStatus();
  };
  [[maybe_unused]] const auto holding =
      std::async(std::launch::async, [&] { return RunOn(*other, {{1, 2}}); });
  while (!is_held) std::this_thread::sleep_for(milliseconds(1));
  EXPECT_EQ(RunOn(*model, {{1, 2}, {3}}, {.loop_timeout = kTimeout}).status(), absl::OkStatus());
}

TEST_F(PlanTest, ALoopThatTimesOutDoesNotFallBackButADevicesMissedDeadlineDoes) {
  options.may_fall_back = true;
  TestDevice& device = Add("a", 0.5, {kAdd});
  const auto model = Prepare(Doubling());
  EXPECT_TRUE(Fails(RunOn(*model, {{0, 0}, {INT32_MAX}}, {.loop_timeout = milliseconds(1)}),
                    absl::StatusCode::kDeadlineExceeded, "loop timeout"));
  EXPECT_THAT(RunOn(*model, {{1, 2}, {0}}, {.loop_timeout = {}}).value(),
              ElementsAre(ElementsAre(1, 2)));
  EXPECT_THAT(warnings, ElementsAre());
  *device.on_submit = [] { return absl::DeadlineExceededError("too slow"); };
  EXPECT_THAT(RunOn(*model, {{1, 2}, {1}}).value(), ElementsAre(ElementsAre(2, 4)));
  EXPECT_THAT(warnings, ElementsAre(HasSubstr("too slow")));
}

// (x + x) - x * x.
ValidatedModel Diamond() {
  ModelBuilder b;
  const OperandId x = b.Input(Float32Tensor({2}));
  b.Output(b.Apply(kSub, {b.Apply(kAdd, {x, x, kPlain}), b.Apply(kMul, {x, x, kPlain}), kPlain}));
  return b.Build().value();
}

absl::StatusOr<Numbers> RunFenced(const PreparedModel& model, const std::vector<Numbers>& inputs) {
  const TestRun run(model.interface(), inputs);
  const auto gate = std::make_shared<Fence>();
  NNHAL_ASSIGN_OR_RETURN(
      const auto started,
      model.ExecuteFenced(*ValidateRequest(run.request, model.interface()), {}, {{gate}}));
  if (started->Poll()) return GeneralFailure("it did not wait");
  gate->Signal(absl::OkStatus());
  NNHAL_RETURN_IF_ERROR(started->Wait());
  NNHAL_RETURN_IF_ERROR(started->GetInfo().status());
  return run.Output(0, model.interface().outputs[0].element_count());
}

TEST_F(PlanTest, IndependentStepsOverlapInPlainAndFencedRuns) {
  std::atomic<int> arrivals = 0;
  const auto meet = [&] {
    const int goal = RoundUp(++arrivals, 2);
    for (const Deadline end = DeadlineAfter(std::chrono::seconds(30)); arrivals < goal;) {
      if (HasPassed(end)) return GeneralFailure("the other step never started");
      std::this_thread::yield();
    }
    return absl::OkStatus();
  };
  *Add("a", 0.5, {kAdd}).on_submit = meet;
  *Add("b", 0.5, {kMul}).on_submit = meet;
  EXPECT_TRUE(RunsAs("b a cpu", Diamond(), {{1, 3}}));
  EXPECT_THAT(RunFenced(*Prepare(Diamond()), {{1, 3}}).value(), ElementsAre(1, -3));
}

TEST_F(PlanTest, FencedRunsWorkForEveryKindOfPlan) {
  options.may_fall_back = true;
  TestDevice& device = Add("a", 0.5, {kAdd});
  EXPECT_THAT(RunFenced(*Prepare(AddThenMul()), {{1, 2}}).value(), ElementsAre(2, 8));
  EXPECT_THAT(RunFenced(*Prepare(Doubling()), {{1, 2}, {3}}).value(), ElementsAre(8, 16));
  EXPECT_THAT(RunFenced(*Prepare(PadTwice({3})), {{1, 2}, {1, 0}}).value(), ElementsAre(0, 2, 4));
  *device.on_submit = Broken;
  EXPECT_TRUE(Fails(RunFenced(*Prepare(AddThenMul()), {{1, 2}}), absl::StatusCode::kInternal,
                    "step 0: it is broken"));
  device.only = {};
  EXPECT_TRUE(
      Fails(RunFenced(*Prepare(AddThenMul()), {{1, 2}}), absl::StatusCode::kInternal, "broken"));
  EXPECT_THAT(warnings, ElementsAre());
}

TEST_F(PlanTest, AProfileAndADescriptionAreInTheSourcesNumbers) {
  Add("a", 0.5, {kAdd});
  const ValidatedModel source = Doubling();
  const auto model = Prepare(source);
  const TestRun run(model->interface(), {{1, 2}, {3}});
  ASSERT_OK_AND_ASSIGN(
      const auto result,
      model->Execute(*ValidateRequest(run.request, model->interface()), {.profile = true}));
  std::vector<std::string> timed;
  for (const auto& [command, start, duration, passes] : result.profile) {
    const Subgraph& subgraph = SubgraphAt(*source, command.subgraph);
    timed.push_back(Text(OperationLabel(subgraph, command.operations.at(0)), " x", passes));
  }
  EXPECT_THAT(timed,
              ElementsAre("operation 0 (LESS) x4", "operation 0 (ADD) x3", "operation 1 (ADD) x3"));
  EXPECT_EQ(model->Describe().value().commands.size(), 3);
}

std::string Roles(const Plan& plan, Direction direction, int32_t index) {
  std::multiset<std::string> roles;
  for (const StepRole& role : RolesOf(plan, direction, index)) {
    roles.insert(Text(plan.candidates[role.step->place].name, " ", role.direction));
  }
  return testing::PrintToString(roles);
}

TEST_F(PlanTest, RolesReachThroughIfAndWhile) {
  Add("a", 0.5, {kAdd});
  const auto plain = Make(AddThenMul()).value();
  EXPECT_EQ(Roles(*plain, Direction::kInput, 0), R"({ "a input", "cpu input" })");
  EXPECT_EQ(Roles(*plain, Direction::kOutput, 0), R"({ "cpu output" })");
  const auto branching = Make(Branching()).value();
  EXPECT_EQ(Roles(*branching, Direction::kInput, 0), "{}");
  EXPECT_EQ(Roles(*branching, Direction::kInput, 1), R"({ "a input", "cpu input" })");
  EXPECT_EQ(Roles(*branching, Direction::kOutput, 0), R"({ "a output", "cpu output" })");
  const auto loop = Make(Doubling()).value();
  EXPECT_EQ(Roles(*loop, Direction::kInput, 0), R"({ "a input" })");
  EXPECT_EQ(Roles(*loop, Direction::kInput, 1), R"({ "cpu input" })");
  EXPECT_EQ(Roles(*loop, Direction::kOutput, 0), "{}");

  // While the flag holds, which it does once: IF on it, and then turn it off.
  ModelBuilder test;
  test.Input(Float32Tensor({2}));
  test.Output(test.Apply(kCast, {test.Input(BoolTensor({1}))}, BoolTensor({1})));
  ModelBuilder branch;
  const OperandId inner = branch.Input(Float32Tensor({2}));
  branch.Output(branch.Apply(kAdd, {inner, inner, kPlain}));
  ModelBuilder body;
  const OperandId carried = body.Input(Float32Tensor({2}));
  const OperandId flag = body.Input(BoolTensor({1}));
  const OperandId both = body.Reference(std::move(branch));
  body.Output(body.Apply(kIf, {flag, both, both, carried}));
  body.Output(body.Apply(kLogicalNot, {flag}));
  ModelBuilder b;
  const OperandId x = b.Input(Float32Tensor({2}));
  b.Output(b.Apply(kWhile, {b.Reference(std::move(test)), b.Reference(std::move(body)), x,
                            b.Input(BoolTensor({1}))}));
  const ValidatedModel nested = b.Build().value();
  ASSERT_TRUE(RunsAs("loop cpu jump branch a jump a cpu jump", nested, {{1, 2}, {1}}));
  EXPECT_EQ(Roles(*Make(nested).value(), Direction::kInput, 0), R"({ "a input" })");
  EXPECT_EQ(Roles(*Make(nested).value(), Direction::kInput, 1), R"({ "cpu input", "cpu input" })");
}

TEST_F(PlanTest, ADriverBufferServesAPlanAndItsFallback) {
  options.may_fall_back = true;
  TestDevice& device = Add("a", 0.5, {kAdd});
  const auto allocate = [&](const std::shared_ptr<PreparedModel>& model) {
    return AllocateForSteps(*ValidateAllocation({.models = {model}, .input_roles = {{0, 0}}}), {});
  };
  EXPECT_TRUE(IsRefused(allocate(Prepare(AddThenMul())), "more than one device"));

  const auto model = Prepare(Doubling());
  ASSERT_OK_AND_ASSIGN(const auto buffer, allocate(model));
  for (const auto& [passes, fails] : {std::pair(0, false), {2, false}, {2, true}}) {
    if (fails) *device.on_submit = Broken;
    TestRun run(model->interface(), {{1, 2}, {static_cast<double>(passes)}});
    ASSERT_OK(buffer->CopyFrom(*run.request.pools[0].memory, {}));
    run.request.pools[0] = buffer;
    run.request.inputs[0].location = {};
    ASSERT_OK_AND_ASSIGN(const auto request, ValidateRequest(run.request, model->interface()));
    ASSERT_OK(model->Execute(request, {}));
    EXPECT_THAT(run.Output(0, 2), ElementsAre(1 << passes, 2 << passes));
    EXPECT_EQ(warnings.size(), fails ? passes : 0);
  }
}

TEST_F(PlanTest, RandomModelsSplitAtRandomGiveWhatTheReferenceDoes) {
  TestDevice* devices[] = {&Add("a", 0.2F), &Add("b", 0.4F), &Add("c", 0.6F)};
  const TestDevice reference("reference", 1);
  int interpreted = 0;
  int nested = 0;
  for (uint32_t seed = 0; seed < 150; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    for (TestDevice* device : devices) {
      device->only = {kTanh};
      for (const OperationType type : kRandomOperations) {
        if (random() % 3 == 0) device->only.insert(type);
      }
    }
    const ValidatedModel model = RandomModel(random);
    ASSERT_OK_AND_ASSIGN(const auto plan, Make(model));
    const auto planned = PlannedModel::Of(plan);
    const auto burst = planned->CreateBurst();
    const auto whole = reference.Prepare(model, {}).value();
    for (int turn = 0; turn < 3; ++turn) {
      const std::vector<Numbers> inputs = RandomInputs(random);
      const TestRun run(planned->interface(), inputs);
      ASSERT_OK_AND_ASSIGN(const auto result,
                           burst->Execute(*ValidateRequest(run.request, planned->interface()), {}));
      ASSERT_EQ(run.Outputs(result), RunOn(*whole, inputs).value()) << LayoutOf(*plan);
    }
    interpreted += plan->blocks.size() > 1 ? 1 : 0;
    nested += std::ranges::any_of(plan->blocks, [](const auto& entry) {
      return entry.first != kMainSubgraph &&
             std::ranges::count(entry.second.steps, kInterpreted, &PlanStep::place) > 0;
    });
  }
  EXPECT_GT(interpreted, 75);
  EXPECT_GT(nested, 40);
}

}  // namespace
}  // namespace nnhal::plan
