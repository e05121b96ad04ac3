#include "client/plan/plan_runner.h"

#include <algorithm>
#include <future>
#include <thread>
#include <utility>

#include "client/transport/scratch_pool.h"
#include "hal/base/patience.h"
#include "hal/base/status.h"
#include "hal/base/thread.h"
#include "hal/operations/general/control_flow.h"

namespace nnhal::plan {
namespace {

std::vector<Value> ValuesOf(const Frame& frame, std::span<const int32_t> operands) {
  std::vector<Value> values;
  values.reserve(operands.size());
  for (const int32_t operand : operands) values.push_back(frame[operand]);
  return values;
}

}  // namespace

absl::StatusOr<ExecutionResult> PlanRunner::Run(const ValidatedRequest& request,
                                                const ExecuteOptions& options) {
  const Patience patience(options);
  options_ = options;
  options_.measure_timing = false;  // No one device could tell the time of the whole.
  clock_ = {};
  loop_timed_out_ = false;
  copied_state_bytes_ = 0;
  start_ = BootClock::now();
  absl::StatusOr<ExecutionResult> result = RunSteps(*request);
  plan_.source->Drop();
  profile_.clear();
  profile_positions_.clear();

  // Steps keep their requests, and with them the caller's memory, only for one who repeats.
  const bool repeats = std::exchange(last_request_, request.id()) == request.id();
  for (auto& [index, state] : blocks_) {
    for (const int32_t operand : state.block.subgraph.inputs) state.frame[operand] = {};
    for (const int32_t operand : state.block.subgraph.outputs) state.frame[operand] = {};
    for (const auto& runner : state.runners) {
      if (runner != nullptr && !repeats) runner->ForgetRequest();
    }
  }
  if (patience.gave_up()) blocks_.clear();  // A daemon may still write the arena.
  const absl::Status in_time = Patience::Check();
  if (result.ok()) {
    NNHAL_RETURN_IF_ERROR(in_time);
    return result;
  }
  if (plan_.fallback == nullptr || loop_timed_out_ || !in_time.ok() ||
      std::ranges::any_of(request->pools, HoldsState)) {
    return result;
  }
  plan_.warn(Text("the plan failed, so the whole model runs on ", plan_.candidates.back().name,
                  ": ", result.status().message()));
  return plan_.fallback->Execute(*request, options_);
}

absl::Status PlanRunner::SetUp() {
  if (const int64_t size = plan_.main().arena_end; size > 0) {
    NNHAL_ASSIGN_OR_RETURN(arena_, CreateScratchPool(size));
  }
  for (const auto& [index, block] : plan_.blocks) {
    BlockState& state = blocks_.emplace(index, BlockState{block}).first->second;
    BindTemporaries(block, arena_, state.frame);
    for (size_t i = 0; i < block.steps.size(); ++i) {
      const bool is_interpreted = block.steps[i].place == kInterpreted;
      state.runners.push_back(is_interpreted ? nullptr
                                             : std::make_unique<StepRunner>(plan_, index, i));
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<ExecutionResult> PlanRunner::RunSteps(const Request& request) {
  if (blocks_.empty()) NNHAL_RETURN_IF_ERROR(SetUp());
  BlockState& main = blocks_.at(kMainSubgraph);
  BindArguments(main.block.subgraph, request, main.frame);
  const absl::Status status = RunBlock(main, kNoDeadline);
  const Subgraph& subgraph = main.block.subgraph;
  const auto is_short = [&](int32_t operand) { return main.frame[operand].is_short; };
  if (std::ranges::none_of(subgraph.outputs, is_short)) NNHAL_RETURN_IF_ERROR(status);
  ExecutionResult result = {.profile = std::move(profile_),
                            .copied_state_bytes = copied_state_bytes_};
  for (size_t i = 0; i < subgraph.outputs.size(); ++i) {
    const Value& value = main.frame[subgraph.outputs[i]];
    result.output_shapes.push_back({value.shape.dimensions, !value.is_short && !value.has_spilled});
    if (!value.has_spilled) continue;
    result.spills.resize(subgraph.outputs.size());
    NNHAL_ASSIGN_OR_RETURN(result.spills[i],
                           SpillOf(subgraph.operands[subgraph.outputs[i]], value));
  }
  return result;
}

absl::Status PlanRunner::RunBlock(BlockState& state, Deadline loop_end) {
  const std::vector<PlanStep>& steps = state.block.steps;
  for (size_t first = 0, end = 0; first < steps.size(); first = end) {
    NNHAL_RETURN_IF_ERROR(Patience::Check());
    while (end < steps.size() && steps[end].wave == steps[first].wave) ++end;
    if (steps[first].place == kInterpreted) {
      NNHAL_RETURN_IF_ERROR(RunControlFlow(state, steps[first], loop_end),
                            OperationLabel(state.block.subgraph, steps[first].operations[0]));
    } else {
      NNHAL_RETURN_IF_ERROR(RunWave(state, first, end));
    }
  }
  return absl::OkStatus();
}

// A step holds its thread while it waits for its burst, which costs far less than a fenced call.
absl::Status PlanRunner::RunWave(BlockState& state, size_t first, size_t end) {
  const auto start = options_.profile ? BootClock::now() : start_;
  absl::InlinedVector<absl::Status, 4> outcomes(end - first);
  const auto run = [&](size_t i) {
    outcomes[i - first] = state.runners[i]->Run(state.frame, options_);
  };
  std::vector<size_t> own;
  Patience patience(options_);
  const auto help = [&](size_t i) {
    const Patience shared = Patience::Within(patience);
    run(i);
  };
  std::vector<std::future<void>> helped;
  std::vector<std::jthread> threads;
  bool owns_a_long_step = false;
  for (size_t i = first; i < end; ++i) {
    if (!state.block.steps[i].is_brief && std::exchange(owns_a_long_step, true)) {
      std::packaged_task<void()> task([&help, i] { help(i); });
      std::future<void> end = task.get_future();
      if (auto thread = StartThread(std::move(task)); thread.ok()) {
        helped.push_back(std::move(end));
        threads.push_back(*std::move(thread));
        continue;
      }
    }
    own.push_back(i);
  }
  for (const size_t i : own) run(i);
  // Only this thread notices an interruption. The others give up when it does.
  for (const std::future<void>& end : helped) Patience::Await(end).IgnoreError();
  threads.clear();
  for (std::future<void>& end : helped) end.get();  // Passes on std::bad_alloc.
  std::chrono::nanoseconds waited{0};
  for (size_t i = first; i < end; ++i) {
    NNHAL_RETURN_IF_ERROR(outcomes[i - first]);
    waited = std::max(waited, state.runners[i]->waited());
    copied_state_bytes_ += state.runners[i]->copied_state_bytes();
    if (options_.profile) AddToProfile(*state.runners[i], start);
  }
  clock_.waited += waited;
  return absl::OkStatus();
}

void PlanRunner::AddToProfile(StepRunner& runner, BootClock::time_point start) {
  std::vector<CommandTime> times = runner.TakeProfile();
  for (size_t i = 0; i < times.size(); ++i) {
    const auto [entry, is_new] = profile_positions_.try_emplace({&runner, i}, profile_.size());
    if (is_new) {
      times[i].start += start - start_;
      profile_.push_back(std::move(times[i]));
    } else {
      profile_[entry->second].duration += times[i].duration;
      profile_[entry->second].passes += times[i].passes;
    }
  }
}

absl::Status PlanRunner::RunControlFlow(BlockState& state, const PlanStep& step,
                                        Deadline loop_end) {
  const Subgraph& subgraph = state.block.subgraph;
  const Operation& operation = subgraph.operations[step.operations[0]];
  if (operation.type == OperationType::kIf) {
    const auto operands = IfOperands::Of(subgraph, operation);
    NNHAL_ASSIGN_OR_RETURN(const bool taken, ReadCondition(state.frame[operands.condition]));
    return Call(step.subgraphs[taken ? 0 : 1], ValuesOf(state.frame, operands.values),
                ValuesOf(state.frame, operation.outputs), loop_end);
  }
  std::vector<Value> values = ValuesOf(state.frame, WhileOperands::Of(subgraph, operation).values);
  NNHAL_RETURN_IF_ERROR(RunLoop(step, values, loop_end));
  for (size_t i = 0; i < operation.outputs.size(); ++i) {
    const int32_t result = operation.outputs[i];
    NNHAL_RETURN_IF_ERROR(CopyValue(subgraph.operands[result], values[i], state.frame[result]),
                          "result ", i);
  }
  return absl::OkStatus();
}

absl::Status PlanRunner::RunLoop(const PlanStep& step, std::vector<Value>& values,
                                 Deadline loop_end) {
  const Subgraph& test = plan_.blocks.at(step.subgraphs[0]).subgraph;
  const Value condition = {arena_, step.condition_offset, 1,
                           test.operands[test.outputs[0]].shape()};
  const Subgraph& body = plan_.blocks.at(step.subgraphs[1]).subgraph;
  std::vector<Value> carried;
  carried.reserve(body.outputs.size());
  for (const int32_t output : body.outputs) {
    carried.push_back(
        {arena_, 0, body.operands[output].byte_size(), body.operands[output].shape()});
  }
  size_t turn = 0;
  bool has_failed_inside = false;
  const auto note = [&](absl::Status status) {
    has_failed_inside = !status.ok();
    return status;
  };
  // Their timing tells how long the steps wait for others, which the timeout leaves out.
  const bool measured = std::exchange(options_.measure_timing, true);
  absl::Status status = StepThroughLoop(
      clock_, options_.loop_timeout, loop_end,
      [&](Deadline end) -> absl::StatusOr<bool> {
        NNHAL_RETURN_IF_ERROR(note(Call(step.subgraphs[0], values, {&condition, 1}, end)));
        return ReadCondition(condition);
      },
      [&](Deadline end) {
        for (size_t i = 0; i < carried.size(); ++i)
          carried[i].offset = step.carried_offsets[i][turn];
        turn ^= 1;
        absl::Status passed = note(Call(step.subgraphs[1], values, carried, end));
        std::ranges::copy(carried, values.begin());
        return passed;
      });
  options_.measure_timing = measured;
  if (!status.ok() && !has_failed_inside) loop_timed_out_ = true;
  return status;
}

// The subgraph works on the caller's own storage, which an enclosing loop moves between visits.
absl::Status PlanRunner::Call(int64_t subgraph, std::span<const Value> inputs,
                              std::span<const Value> outputs, Deadline loop_end) {
  BlockState& state = blocks_.at(subgraph);
  const Subgraph& called = state.block.subgraph;
  for (size_t i = 0; i < inputs.size(); ++i) state.frame[called.inputs[i]] = inputs[i];
  for (size_t i = 0; i < outputs.size(); ++i) state.frame[called.outputs[i]] = outputs[i];
  return RunBlock(state, loop_end);
}

}  // namespace nnhal::plan
