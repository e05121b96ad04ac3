// What the driver does with what it knows of a loop, seen from the backend.
#include <future>
#include <numeric>
#include <thread>

#include "tests/driver/loops/fixture.h"

namespace nnhal::terms {
namespace {

using std::chrono::milliseconds;
using testing::Contains;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using enum OperationType;

const OperandInfo kRow = Float32Tensor({1, 2});

// The loops here carry their counter first, and have their bound last.
Term BelowBound(const Terms& v) { return v.front() < v.back(); }

// Adds the second input to the first, `passes` times or as often as the third says.
ValidatedModel Accumulating(std::optional<int32_t> passes = std::nullopt) {
  return MakeModel({kRow, kRow, kInteger}, [&](const Terms& in) {
    return While({0, in[0], in[1], passes ? *passes : in[2]}, BelowBound,
                 [](const Terms& v) -> Terms { return {v[0] + 1, v[1] + v[2]}; });
  });
}

Numbers Iota(int count) {
  Numbers numbers(count);
  std::iota(numbers.begin(), numbers.end(), 0);
  return numbers;
}

// How often each command ran, by the start of its name.
int64_t PassesOf(std::string_view name, const PreparedModel& model,
                 const std::vector<Numbers>& inputs) {
  const NumbersRequest request(model, inputs);
  const ExecutionResult result = model.Execute(request.validated(), {.profile = true}).value();
  int64_t passes = 0;
  for (const CommandTime& time : result.profile) {
    if (time.command.name.starts_with(name)) passes += time.passes;
  }
  return passes;
}

TEST_F(LoopTest, ACountedLoopIsARepeatWithNoConditionAndNoCounter) {
  for (const ValidatedModel& model : {Accumulating(1000), Accumulating()}) {
    const WatchedDevice device(cpu::CreateBackend({.threads = 1}));
    const auto prepared = device.Prepare(model);
    EXPECT_EQ(LoopOf(*prepared).treatment, "repeated");
    EXPECT_THAT(LoopOf(*prepared).notes, Contains("by closed form: value 0"));
    EXPECT_EQ(prepared->Describe()->commands.size(), 1U);
    EXPECT_THAT(RunOn(*prepared, {{1, 2}, {3, -1}, {1000}}).value(),
                ElementsAre(Numbers{1000}, Numbers{3001, -998}));
    EXPECT_EQ(device.backend->commands_run, 1000);
    EXPECT_GT(device.backend->longest_repeat, 1);
  }
}

TEST_F(LoopTest, AShortLoopIsUnrolledIntoOneSubmission) {
  EXPECT_EQ(LoopOf(*cpu.Prepare(Accumulating(4))).treatment, "unrolled");
  EXPECT_THAT(Checked(Accumulating(4), {{1, 2}, {3, -1}, {0}}), ElementsAre(4, 13, -2));
  EXPECT_EQ(cpu.backend->submissions, 1);
  EXPECT_EQ(cpu.backend->longest_repeat, 1);
}

// Adds the sine of an input, and a row of a table, in each pass.
ValidatedModel WithInvariantWork() {
  return MakeModel({kRow, Float32Tensor({3, 2}), kInteger, kInteger}, [](const Terms& in) {
    return While({0, in[0], in[0], in[1], in[2], in[3]}, BelowBound, [](const Terms& v) -> Terms {
      return {v[0] + 1, v[1] + (Apply(kSin, {v[2]}) + GatherRow(v[3], v[4]))};
    });
  });
}

TEST_F(LoopTest, InvariantWorkRunsOnceAndOnlyIfThereIsAPass) {
  const ValidatedModel model = WithInvariantWork();
  const auto prepared = cpu.Prepare(model);
  EXPECT_THAT(LoopOf(*prepared).notes, Contains(HasSubstr("hoisted: operations ")));
  EXPECT_EQ(PassesOf("SIN", *prepared, {{0, 0}, Iota(6), {2}, {10}}), 1);
  EXPECT_THAT(Checked(model, {{0, 0}, Iota(6), {2}, {10}}), ElementsAre(10, 40, 50));
  EXPECT_THAT(Checked(model, {{0, 0}, Iota(6), {99}, {0}}), ElementsAre(0, 0, 0));
  EXPECT_TRUE(IsRefused(RunOn(*prepared, {{0, 0}, Iota(6), {99}, {1}}), "99"));
}

TEST_F(LoopTest, ARandomDrawIsNotHoisted) {
  const auto model = cpu.Prepare(MakeModel({kRow}, [](const Terms& in) {
    return While({0, 0, in[0], 10}, BelowBound, [](const Terms& v) -> Terms {
      const Term drawn = Apply(kRandomMultinomial, {v[2], 1, Builder().Ints({0, 0})});
      return {v[0] + 1, v[1] + Apply(kReshape, {drawn, Term(1)})};
    });
  }));
  EXPECT_EQ(PassesOf("RANDOM_MULTINOMIAL", *model, {{0, 0}}), 10);
}

using TakeRow = Term (*)(Term table, Term i);

// The sum of a table's first rows.
ValidatedModel SumOfRows(TakeRow take, int64_t rows, std::optional<int32_t> passes) {
  return MakeModel({Float32Tensor({rows, 2}), kInteger}, [&](const Terms& in) -> Terms {
    return {While({0, Filled({1, 2}, 0), in[0], passes ? *passes : in[1]}, BelowBound,
                  [&](const Terms& v) -> Terms { return {v[0] + 1, v[1] + take(v[2], v[0])}; })[1]};
  });
}

TEST_F(LoopTest, ARowWhoseIndexIsProvedInRangeIsAView) {
  const TakeRow ways[] = {
      GatherRow,
      [](Term table, Term i) { return SliceRow(table, i, 2); },
      [](Term table, Term i) { return StridedSliceRow(table, i, 2); },
      [](Term table, Term i) { return GatherRow(table, 9 - i); },
      [](Term table, Term i) { return GatherRow(table, Select(i < 0, i + 10, Mod(i, 10))); },
  };
  for (const TakeRow take : ways) {
    const ValidatedModel model = SumOfRows(take, 10, 10);
    EXPECT_THAT(LoopOf(*cpu.Prepare(model)).notes, Contains(testing::EndsWith(" is a view")));
    cpu.backend->commands_run = 0;
    EXPECT_THAT(Checked(model, {Iota(20), {0}}), ElementsAre(90, 100));
    EXPECT_EQ(cpu.backend->commands_run, 10);
  }
}

TEST_F(LoopTest, AnIndexThatLeavesItsRangeFailsAsItWouldWithoutAView) {
  const auto too_long = cpu.Prepare(SumOfRows(GatherRow, 10, 11));
  EXPECT_THAT(LoopOf(*too_long).notes, Each(testing::Not(HasSubstr("view"))));
  EXPECT_TRUE(IsRefused(RunOn(*too_long, {Iota(20), {0}}), "(GATHER)"));

  for (const int64_t rows : {10, 0}) {
    const ValidatedModel model = SumOfRows(GatherRow, rows, std::nullopt);
    const auto prepared = cpu.Prepare(model);
    EXPECT_THAT(LoopOf(*prepared).notes, Contains(HasSubstr("is a view, in each run that")));
    EXPECT_EQ(PassesOf("GATHER", *prepared, {Iota(20), {10}}), 0);
    EXPECT_EQ(RunOn(*prepared, {Iota(20), {11}}).status(),
              RunOn(*cpu_without_loops.Prepare(model), {Iota(20), {11}}).status());
    EXPECT_TRUE(IsRefused(RunOn(*prepared, {Iota(20), {11}}), "(GATHER)"));
    EXPECT_THAT(RunOn(*prepared, {Iota(20), {2}}).value(), ElementsAre(Numbers{2, 4}));
  }
}

TEST_F(LoopTest, RowsOfAListAreWrittenInPlaceAndTheOthersKept) {
  for (const auto put : {UpdateRow, SpliceRow}) {
    const ValidatedModel model = MakeModel({Float32Tensor({3, 2}), kInteger}, [&](const Terms& in) {
      const auto body = [&](const Terms& v) -> Terms {
        const Term doubled = v[1] + v[1];
        return {v[0] + 1, doubled, put(v[2], v[0], doubled)};
      };
      return Terms{While({0, Filled({1, 2}, 5), in[0], in[1]}, BelowBound, body)[2], -in[0]};
    });
    EXPECT_THAT(LoopOf(*cpu.Prepare(model)).notes, Contains(HasSubstr("writes its rows in place")));
    cpu.backend->commands_run = 0;
    EXPECT_THAT(Checked(model, {Iota(6), {2}}),
                ElementsAre(10, 10, 20, 20, 4, 5, 0, -1, -2, -3, -4, -5));
    EXPECT_EQ(cpu.backend->commands_run, 3);
  }
}

TEST_F(LoopTest, ALoopThatCouldFillItsListButStopsEarlyKeepsTheOtherRows) {
  const ValidatedModel model = MakeModel({Float32Tensor({3, 2})}, [](const Terms& in) {
    return While(
        {0, in[0], Filled({1, 2}, 7)},
        [](const Terms& v) { return And(v[0] < 3, OpaqueLess(v[0], 2)); },
        [](const Terms& v) -> Terms {
          return {v[0] + 1, UpdateRow(v[1], v[0], v[2] + AsFloat(v[0]))};
        });
  });
  EXPECT_THAT(LoopOf(*cpu.Prepare(model)).notes, Contains(HasSubstr("writes its rows in place")));
  EXPECT_THAT(Checked(model, {Iota(6)}), ElementsAre(2, 7, 7, 8, 8, 4, 5));
}

TEST_F(LoopTest, ShapesThatOnlyARunSuppliesAreRepeatedIfTheyStay) {
  const auto model = [](Term (*step)(Term)) {
    return MakeModel({Float32Tensor({0})}, [&](const Terms& in) -> Terms {
      return {While({0, in[0], 6}, BelowBound,
                    [&](const Terms& v) -> Terms { return {v[0] + 1, step(v[1])}; })[1]};
    });
  };
  const auto growing = model([](Term x) { return Apply(kConcatenation, {x, -x, 0}); });
  EXPECT_EQ(Checked(growing, {{1, 2}}).size(), 128U);
  EXPECT_EQ(cpu.backend->submissions, 6);
  const auto staying = cpu.Prepare(model([](Term x) { return x + x; }));
  EXPECT_THAT(RunOn(*staying, {{1}}).value(), ElementsAre(Numbers{64}));
  EXPECT_THAT(RunOn(*staying, {{1, 2, 3}}).value(), ElementsAre(Numbers{64, 128, 192}));
}

TEST_F(LoopTest, AConditionThatNeverChangesEndsTheLoopAtOnceOrNever) {
  const auto model = cpu.Prepare(MakeModel({kRow, kInteger}, [](const Terms& in) {
    return While(
        in, [](const Terms& v) { return OpaqueLess(v[1], 5); },
        [](const Terms& v) -> Terms { return {-v[0]}; });
  }));
  EXPECT_THAT(RunOn(*model, {{1, 2}, {5}}).value(), ElementsAre(Numbers{1, 2}));
  EXPECT_TRUE(IsProvedEndless(*model, {{1, 2}, {4}}));
}

TEST_F(LoopTest, AnInnerLoopThatMayNotEndIsKeptThoughNothingReadsIt) {
  const auto model = cpu.Prepare(MakeModel({kInteger}, [](const Terms& in) {
    return While({0, in[0], 10}, BelowBound, [](const Terms& v) -> Terms {
      While(
          {0, v[1]}, [](const Terms& w) { return NotEqual(w[0], w[1]); },
          [](const Terms& w) -> Terms { return {w[0] + 2}; });
      return {v[0] + 1};
    });
  }));
  EXPECT_THAT(RunOn(*model, {{100}}).value(), ElementsAre(Numbers{10}));
  EXPECT_TRUE(IsProvedEndless(*model, {{101}}));
}

const std::vector<Numbers> kVeryLong = {{0, 0}, {0, 0}, {INT32_MAX}};

TEST_F(LoopTest, TimeoutsAndDeadlinesHoldInsideARepeat) {
  const auto model = cpu.Prepare(Accumulating());
  EXPECT_TRUE(Fails(RunOn(*model, kVeryLong, {.loop_timeout = milliseconds(5)}),
                    absl::StatusCode::kDeadlineExceeded, "loop timeout"));
  EXPECT_TRUE(
      Fails(RunOn(*model, kVeryLong,
                  {.deadline = DeadlineAfter(milliseconds(5)), .loop_timeout = kMaxLoopTimeout}),
            absl::StatusCode::kDeadlineExceeded, "the deadline has passed"));
  EXPECT_THAT(RunOn(*model, {{1, 2}, {1, 1}, {3}}).value()[1], ElementsAre(4, 5));
}

TEST_F(LoopTest, AnOuterTimeoutHoldsAroundLoopsThatEachEndInTime) {
  const auto model = cpu.Prepare(MakeModel({kRow}, [](const Terms& in) {
    return While({0, in[0], INT32_MAX}, BelowBound, [](const Terms& v) -> Terms {
      return {v[0] + 1, While({0, v[1], 10}, BelowBound,
                              [](const Terms& w) -> Terms { return {w[0] + 1, -w[1]}; })[1]};
    });
  }));
  EXPECT_TRUE(Fails(RunOn(*model, {{1, 2}}, {.loop_timeout = milliseconds(5)}),
                    absl::StatusCode::kDeadlineExceeded, "loop timeout"));
}

// A higher rank has the device for twice the timeout. The loop's own work is a few microseconds.
TEST_F(LoopTest, TheTimeoutLeavesOutTheTimeSpentWaitingForOthers) {
  constexpr milliseconds kTimeout{200};
  const auto urgent = cpu.Prepare(Accumulating(), {.tenant = {.rank = 1}});
  const auto compiled = cpu.Prepare(Accumulating());
  const auto interpreted = cpu.Prepare(MakeModel({kInteger}, [](const Terms& in) {
    return While(
        {in[0]}, [](const Terms& v) { return OpaqueLess(v[0], 3); },
        [](const Terms& v) -> Terms { return {v[0] + 1}; });
  }));
  [[maybe_unused]] const auto other = std::async(std::launch::async, [&] {
    return RunOn(*urgent, kVeryLong,
                 {.deadline = DeadlineAfter(2 * kTimeout), .loop_timeout = kMaxLoopTimeout});
  });
  while (cpu.backend->submissions == 0) std::this_thread::sleep_for(milliseconds(1));
  auto stepped = std::async(std::launch::async,
                            [&] { return RunOn(*interpreted, {{0}}, {.loop_timeout = kTimeout}); });
  EXPECT_EQ(RunOn(*compiled, {{1, 2}, {1, 1}, {3}}, {.loop_timeout = kTimeout}).status(),
            absl::OkStatus());
  EXPECT_EQ(stepped.get().status(), absl::OkStatus());
}

TEST_F(LoopTest, AnotherClientIsServedDuringARepeatWhichCanThenBeCancelled) {
  const auto hog = cpu.Prepare(Accumulating(), {.tenant = {.account = 1, .client = 1}});
  const auto other = cpu.Prepare(Accumulating(), {.tenant = {.account = 2, .client = 2}});
  std::stop_source stop;
  auto outcome = std::async(std::launch::async, [&] {
    return RunOn(*hog, kVeryLong,
                 {.loop_timeout = kMaxLoopTimeout, .cancellation = stop.get_token()});
  });
  while (cpu.backend->submissions < 3) std::this_thread::sleep_for(milliseconds(1));
  for (int run = 0; run < 5; ++run) {
    EXPECT_THAT(RunOn(*other, {{1, 2}, {1, 1}, {3}}).value()[1], ElementsAre(4, 5));
  }
  stop.request_stop();
  EXPECT_TRUE(Fails(outcome.get(), absl::StatusCode::kCancelled, "cancelled"));
}

TEST_F(LoopTest, ARepeatHoldsNoMoreWorkThanASlice) {
  const WatchedDevice device(cpu::CreateBackend({.threads = 1}), {.work_per_slice = 6});
  EXPECT_THAT(RunOn(*device.Prepare(Accumulating()), {{0, 0}, {1, 2}, {1000}}).value()[1],
              ElementsAre(1000, 2000));
  EXPECT_EQ(device.backend->longest_repeat, 3);
}

TEST_F(LoopTest, TheReferenceDeviceRunsEveryLoopAsItWasWritten) {
  const auto counter = MakeModel({kInteger}, [](const Terms&) {
    return While({0, 10}, BelowBound, [](const Terms& v) -> Terms { return {v[0] + 1}; });
  });
  const struct {
    ValidatedModel model;
    std::vector<Numbers> inputs;
    int64_t passes;
    int64_t body_size;
  } cases[] = {
      {Accumulating(100), {{1, 2}, {3, 4}, {0}}, 100, 2},
      {Accumulating(3), {{1, 2}, {3, 4}, {0}}, 3, 2},
      {WithInvariantWork(), {{0, 0}, Iota(6), {2}, {10}}, 10, 5},
      {SumOfRows(GatherRow, 10, 10), {Iota(20), {0}}, 10, 3},
      {counter, {{0}}, 10, 1},
  };
  for (const auto& [model, inputs, passes, body_size] : cases) {
    const WatchedDevice device(reference::CreateBackend());
    const auto prepared = device.Prepare(model);
    EXPECT_EQ(LoopOf(*prepared).treatment, "interpreted");
    ASSERT_OK(RunOn(*prepared, inputs));
    EXPECT_EQ(device.backend->submissions, 2 * passes + 1);
    EXPECT_EQ(device.backend->commands_run, passes * body_size + passes + 1);
    EXPECT_EQ(device.backend->longest_repeat, 1);
  }
}

TEST_F(LoopTest, LoopsBeyondTheEffortThatAModelGetsAreInterpreted) {
  constexpr int kLoops = 300;
  constexpr int kValues = 100;
  // They share their subgraphs. Each has a rotation too long to follow, which takes effort to see.
  const auto model = cpu.Prepare(MakeModel({kInteger}, [](const Terms& in) -> Terms {
    ModelBuilder test;
    ModelBuilder body;
    std::vector<OperandId> tested;
    std::vector<OperandId> values;
    for (int i = 0; i <= kValues; ++i) {
      tested.push_back(test.Input(kInteger));
      values.push_back(body.Input(kInteger));
    }
    test.Output(test.Apply(kLess, {tested.back(), test.Ints({1})}));
    for (int i = 0; i <= kValues; ++i) {
      body.Output(
          body.Apply(kAdd, {values[i < kValues ? (i + 1) % kValues : i], body.Ints({1}), 0}));
    }
    const OperandId subgraphs[] = {Builder().Reference(std::move(test)),
                                   Builder().Reference(std::move(body))};
    Term x = in[0];
    for (int loop = 0; loop < kLoops; ++loop) {
      std::vector<OperandOrScalar> inputs = {subgraphs[0], subgraphs[1], x, x};
      for (int i = 2; i < kValues; ++i) inputs.push_back(Term(loop * 1000));
      inputs.push_back(Term(0));
      x = Apply(kWhile, inputs);
    }
    return {x};
  }));
  const std::vector<LoopDescription> loops = model->Describe()->loops;
  EXPECT_EQ(loops.front().trip_count, 1);
  EXPECT_THAT(loops.back().notes, ElementsAre(HasSubstr("more loops than the analysis has time")));
  EXPECT_THAT(RunOn(*model, {{5}}).value(), ElementsAre(Numbers{5 + kLoops}));
}

}  // namespace
}  // namespace nnhal::terms
