#include "driver/runtime/interpreter.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "driver/compile/in_place.h"
#include "hal/base/checkpoint.h"
#include "hal/base/status.h"

namespace nnhal::driver {
namespace {

template <typename T>
absl::StatusOr<T> ReadBack(const Binding& binding) {
  T value;
  NNHAL_RETURN_IF_ERROR(
      binding.buffer->Read(binding.offset, std::as_writable_bytes(std::span(&value, 1))));
  return value;
}

absl::StatusOr<bool> ReadCondition(const Value& condition) {
  NNHAL_ASSIGN_OR_RETURN(const uint8_t byte, ReadBack<uint8_t>(condition.binding));
  return byte != 0;
}

// By operand: the segment after which nothing needs its memory, or null. IF and WHILE may pass
// memory on to other operands, so what they take has none.
std::vector<const SegmentOutline*> FindLastReaders(const SubgraphPlan& subgraph) {
  std::vector<const SegmentOutline*> readers(subgraph.operands.operand_count());
  std::vector<bool> is_passed_on(readers.size());
  for (const SubgraphStep& step : subgraph.steps) {
    if (const auto* control_flow = std::get_if<ControlFlowStep>(&step.work)) {
      for (const int32_t operand : control_flow->values) is_passed_on[operand] = true;
      if (const auto* branch = std::get_if<IfStep>(&control_flow->kind)) {
        is_passed_on[branch->condition] = true;
      }
    } else {
      const SegmentOutline& outline = std::get<std::unique_ptr<Segment>>(step.work)->outline();
      for (const auto& input : outline.inputs) readers[input.operand] = &outline;
    }
  }
  for (size_t operand = 0; operand < readers.size(); ++operand) {
    if (is_passed_on[operand]) readers[operand] = nullptr;
  }
  return readers;
}

// Whether a run holds its arena only from its first turn on the device to its last, so that many
// clients of one model can pass a single arena on. Clearing it must be slight beside the work.
bool SharesArena(const Program& program) {
  constexpr double kLeastWorkPerByte = 64;
  return program.backend().info().queues == 1 &&
         program.arena_bytes() >= BufferPool::kLeastBorrowedBytes &&
         program.work() >= kLeastWorkPerByte * static_cast<double>(program.arena_bytes());
}

Scheduler::Kind KindOf(const Program& program) {
  return Scheduler::Kind{std::bit_cast<uint64_t>(program.work()) ^
                         static_cast<uint64_t>(program.arena_bytes())};
}

}  // namespace

Interpreter::Frame::Frame(const SubgraphPlan& subgraph)
    : plan(subgraph), values(subgraph.operands.operand_count()) {
  for (const auto& [index, operand] : plan.operands.entries()) {
    values.Add(index, {});
    if (!operand.is_constant) continue;
    values[index] = {.dimensions = operand.shape.dimensions, .binding = {operand.constant.get()}};
  }
}

absl::Status Interpreter::Frame::Assign(int32_t operand, Value value) {
  if (const DeclaredShape& declared = plan.operands[operand].shape;
      !Satisfies(value.dimensions, declared)) {
    return InvalidArgument("operand ", operand, " is declared as ", ShapeText(declared.dimensions),
                           ", but its shape is ", ShapeText(value.dimensions));
  }
  values[operand] = std::move(value);
  return absl::OkStatus();
}

absl::Status Interpreter::Frame::Enter(std::span<const Value> inputs) {
  for (size_t i = 0; i < inputs.size(); ++i)
    NNHAL_RETURN_IF_ERROR(Assign(plan.inputs[i], inputs[i]));
  return absl::OkStatus();
}

void Interpreter::Frame::Release(std::span<const int32_t> operands) {
  for (const int32_t operand : operands) {
    if (!plan.operands[operand].is_constant) values[operand] = {};
  }
}

Interpreter::Interpreter(const ModelPlan& plan, Backend& backend, const Ticket& ticket,
                         Borrower& borrower)
    : plan_(plan),
      backend_(backend),
      ticket_(ticket),
      buffers_(borrower),
      main_(plan.main),
      runners_(plan.loops.size()),
      last_readers_(FindLastReaders(plan.main)) {
  referenced_.reserve(plan.referenced.size());
  for (const SubgraphPlan& subgraph : plan.referenced) referenced_.emplace_back(subgraph);
  for (size_t i = 0; i < runners_.size(); ++i) {
    if (plan.loops[i].loop->rewrite) runners_[i].emplace(plan.loops[i], *this);
  }
}

absl::Status Interpreter::Run(const ExecuteOptions& options, Profiler* profiler) {
  options_ = &options;
  hints_ = TranslateHints(options.hints, backend_.info().extensions);
  settings_ = {hints_, profiler, options.measure_timing ? &clocked_ : nullptr};
  time_on_device_ = {};
  has_only_shapes_ = has_computed_ = false;
  clock_ = {};
  return Supervise([&] { return CheckStillWanted(options); },
                   [&] { return RunSteps(main_, kNoDeadline); });
}

absl::Status Interpreter::RunSteps(Frame& frame, Deadline loop_deadline) {
  for (const SubgraphStep& step : frame.plan.steps) {
    if (const auto* control_flow = std::get_if<ControlFlowStep>(&step.work)) {
      NNHAL_RETURN_IF_ERROR(RunControlFlow(frame, *control_flow, loop_deadline),
                            control_flow->label);
    } else {
      NNHAL_RETURN_IF_ERROR(RunSegment(frame, *std::get<std::unique_ptr<Segment>>(step.work),
                                       &step == &main_.plan.steps.back()));
    }
    frame.Release(step.last_uses);
  }
  return absl::OkStatus();
}

absl::Status Interpreter::RunSegment(Frame& frame, const Segment& segment, bool ends_the_run) {
  const SegmentOutline& outline = segment.outline();
  const Program* program = segment.static_program();
  std::shared_ptr<const Program> cached;
  if (program == nullptr) {
    NNHAL_RETURN_IF_ERROR(DescribeInputs(frame, outline));
    NNHAL_ASSIGN_OR_RETURN(cached, segment.ProgramFor(segment_inputs_, *options_));
    program = cached.get();
  }
  bool all_fit = true;
  for (size_t i = 0; i < outline.outputs.size(); ++i) {
    Value& value = frame.values[outline.outputs[i]];
    value.dimensions = program->outputs()[i].dimensions;
    all_fit = all_fit && program->outputs()[i].byte_size() <= value.room;
  }
  // Every shape is known now. They are all that the client will get, unless it has asked that no
  // work be lost.
  has_only_shapes_ = !all_fit && ends_the_run && outline.counted_outputs.empty() &&
                     !(options_->spill_outputs && has_computed_);
  if (has_only_shapes_) return absl::OkStatus();
  return RunProgram(frame, outline, *program);
}

// Parameters are read once, here. The client may change its own copy afterwards to no effect.
absl::Status Interpreter::DescribeInputs(const Frame& frame, const SegmentOutline& outline) {
  segment_inputs_.resize(outline.inputs.size());
  for (size_t i = 0; i < outline.inputs.size(); ++i) {
    const auto [operand, is_parameter] = outline.inputs[i];
    const Value& value = frame.values[operand];
    LoweringInput& input = segment_inputs_[i];
    input.operand = operand;
    input.omitted = value.omitted;
    input.dimensions = value.omitted ? Dimensions{0} : value.dimensions;
    input.value.clear();
    const int64_t size = frame.plan.operands[operand].element_size * ElementCount(input.dimensions);
    // Lowering refuses one that is too large, and can name its operation.
    if (!is_parameter || size == 0 || size > kMaxParameterBytes) continue;
    input.value.resize(size);
    NNHAL_RETURN_IF_ERROR(value.binding.buffer->Read(value.binding.offset, input.value));
  }
  return absl::OkStatus();
}

absl::Status Interpreter::RunProgram(Frame& frame, const SegmentOutline& outline,
                                     const Program& program) {
  bindings_.assign(1, {});  // For the arena.
  for (const auto& input : outline.inputs) bindings_.push_back(frame.values[input.operand].binding);

  // The rows beyond the count hold leftovers, which do not belong in a client's buffer.
  Value row_count = {.staging = Staging::kForHost};
  for (const int32_t i : outline.counted_outputs) {
    frame.values[outline.outputs[i]].binding = {};
    frame.values[outline.outputs[i]].destination = nullptr;
  }
  for (size_t i = 0; i < program.outputs().size(); ++i) {
    Value& value = i < outline.outputs.size() ? frame.values[outline.outputs[i]] : row_count;
    const int64_t size = program.outputs()[i].byte_size();
    if (StoredBuffer::Writing* const writing = std::exchange(value.destination, nullptr)) {
      NNHAL_ASSIGN_OR_RETURN(value.binding.buffer,
                             writing->Place(size, FindUpdated(frame, outline, program, i)));
    } else if (value.binding.buffer == nullptr || size > value.room) {
      NNHAL_ASSIGN_OR_RETURN(value.storage, buffers_.Take(size, value.staging));
      value.binding = {value.storage.get()};
    }
    bindings_.push_back(value.binding);
  }

  NNHAL_RETURN_IF_ERROR(Submit(program));
  if (outline.counted_outputs.empty()) return absl::OkStatus();
  int32_t rows = 0;  // With a bound of 0 there was no node to count them.
  if (row_count.binding.buffer != nullptr) {
    NNHAL_ASSIGN_OR_RETURN(rows, ReadBack<int32_t>(row_count.binding));
  }
  for (const int32_t i : outline.counted_outputs) {
    Value value = frame.values[outline.outputs[i]];
    if (rows < 0 || rows > value.dimensions[0]) {
      return GeneralFailure("the backend counted ", rows, " rows of ", value.dimensions[0]);
    }
    value.dimensions[0] = rows;
    NNHAL_RETURN_IF_ERROR(frame.Assign(outline.outputs[i], std::move(value)));
  }
  return absl::OkStatus();
}

// The memory that an output of the main subgraph may be computed over, if any.
const Buffer* Interpreter::FindUpdated(const Frame& frame, const SegmentOutline& outline,
                                       const Program& program, size_t output) const {
  const std::span<const int32_t> updated = program.updated_inputs();
  if (updated.empty() || updated[output] == kNoInput) return nullptr;
  const int32_t operand = outline.inputs[updated[output]].operand;
  return last_readers_[operand] == &outline ? frame.values[operand].binding.buffer : nullptr;
}

absl::Status Interpreter::Submit(const Program& program) {
  if (program.commands().empty()) return absl::OkStatus();
  ProgramRun run(program, bindings_, settings_);
  PooledBuffer arena;
  const auto take_arena = [&](Handover handover) -> absl::Status {
    NNHAL_ASSIGN_OR_RETURN(arena, buffers_.Take(program.arena_bytes(), Staging::kNone, handover));
    bindings_[kArenaSlot] = {arena.get()};
    return absl::OkStatus();
  };
  if (!SharesArena(program)) {
    NNHAL_RETURN_IF_ERROR(take_arena(Handover::kAfterAWhile));
    return Schedule([&](Turn& turn) { return run.TakeTurn(turn); });
  }
  const auto take_turn = [&](Turn& turn) -> absl::StatusOr<bool> {
    if (arena.get() == nullptr) NNHAL_RETURN_IF_ERROR(take_arena(Handover::kAtOnce));
    NNHAL_ASSIGN_OR_RETURN(const bool has_more, run.TakeTurn(turn));
    if (!has_more) {
      arena = {};
      buffers_.EndRun();
    }
    return has_more;
  };
  return Schedule(take_turn, KindOf(program));
}

absl::Status Interpreter::Schedule(Scheduler::TakeTurn take_turn, Scheduler::Kind kind) {
  const auto start = options_->measure_timing ? clock_.now() : BootClock::time_point();
  clocked_ = {};
  has_computed_ = true;
  NNHAL_RETURN_IF_ERROR(ticket_.scheduler.Run(*ticket_.client, ticket_.priority, *options_,
                                              take_turn, kind, &clock_.waited));
  if (!options_->measure_timing) return absl::OkStatus();
  const std::chrono::nanoseconds from_outside = clock_.now() - start;
  time_on_device_ += clocked_.count() > 0 ? std::min(clocked_, from_outside) : from_outside;
  return absl::OkStatus();
}

absl::Status Interpreter::RunControlFlow(Frame& frame, const ControlFlowStep& step,
                                         Deadline loop_deadline) {
  std::vector<Value>& values = frame.arguments;
  for (const int32_t operand : step.values) values.push_back(frame.values[operand]);
  const loops::Rewrite* rewrite = nullptr;
  if (const auto* branch = std::get_if<IfStep>(&step.kind)) {
    NNHAL_ASSIGN_OR_RETURN(const bool taken, ReadCondition(frame.values[branch->condition]));
    values.resize(std::max(values.size(), step.results.size()));
    NNHAL_RETURN_IF_ERROR(Call(taken ? branch->then_subgraph : branch->else_subgraph,
                               std::span(values).first(step.values.size()), values, loop_deadline));
  } else {
    const auto& loop = std::get<WhileStep>(step.kind);
    NNHAL_RETURN_IF_ERROR(RunLoop(loop, values, loop_deadline));
    if (runners_[loop.index]) rewrite = &*plan_.loops[loop.index].loop->rewrite;
  }
  for (size_t i = 0; i < step.results.size(); ++i) {
    if (rewrite != nullptr && !rewrite->is_wanted[i]) continue;
    NNHAL_RETURN_IF_ERROR(frame.Assign(step.results[i], std::move(values[i])));
  }
  values.clear();
  return absl::OkStatus();
}

absl::Status Interpreter::RunLoop(const WhileStep& step, std::vector<Value>& values,
                                  Deadline loop_deadline) {
  constexpr std::chrono::nanoseconds kNoTimeout = std::chrono::years(10);
  const loops::Loop& loop = *plan_.loops[step.index].loop;
  const std::chrono::nanoseconds timeout =
      loop.walks_rows && loop_deadline == kNoDeadline ? kNoTimeout : options_->loop_timeout;
  if (runners_[step.index]) {
    loop_deadline = std::min(loop_deadline, clock_.now() + timeout);
    NNHAL_ASSIGN_OR_RETURN(const bool has_run,
                           runners_[step.index]->Run(values, timeout, loop_deadline));
    if (has_run) return absl::OkStatus();
  }
  return StepThroughLoop(
      clock_, timeout, loop_deadline,
      [&](Deadline end) { return Test(loop.condition, values, end); },
      [&](Deadline end) {
        return loop.ends_at_once_or_never ? loops::LoopNeverEnds()
                                          : Call(loop.body, values, values, end);
      });
}

bool Interpreter::Accepts(int64_t subgraph, std::span<const Value> inputs) const {
  const SubgraphPlan& plan = referenced_[subgraph].plan;
  return std::ranges::equal(inputs, plan.inputs, [&](const Value& input, int32_t operand) {
    return Satisfies(input.dimensions, plan.operands[operand].shape);
  });
}

absl::Status Interpreter::Call(int64_t subgraph, std::span<const Value> inputs,
                               std::span<Value> outputs, Deadline loop_deadline) {
  NNHAL_RETURN_IF_ERROR(CheckStillWanted(*options_));
  Frame& frame = referenced_[subgraph];
  NNHAL_RETURN_IF_ERROR(frame.Enter(inputs), frame.plan.context);
  NNHAL_RETURN_IF_ERROR(RunSteps(frame, loop_deadline), frame.plan.context);
  for (size_t i = 0; i < frame.plan.outputs.size(); ++i)
    outputs[i] = frame.values[frame.plan.outputs[i]];
  frame.Release(frame.plan.inputs);
  frame.Release(frame.plan.outputs);
  return absl::OkStatus();
}

absl::StatusOr<bool> Interpreter::Test(int64_t condition, std::span<const Value> inputs,
                                       Deadline loop_deadline) {
  Frame& frame = referenced_[condition];
  frame.values[frame.plan.outputs[0]].staging = Staging::kForHost;
  Value answer;
  NNHAL_RETURN_IF_ERROR(Call(condition, inputs, std::span(&answer, 1), loop_deadline));
  return ReadCondition(answer);
}

void Interpreter::PlaceOutput(int64_t subgraph, size_t output, Value place) {
  Frame& frame = referenced_[subgraph];
  frame.values[frame.plan.outputs[output]] = std::move(place);
}

absl::StatusOr<std::shared_ptr<const Program>> Interpreter::ProgramFor(
    int64_t subgraph, const Segment& segment, std::span<const Value> inputs) {
  Frame& frame = referenced_[subgraph];
  NNHAL_RETURN_IF_ERROR(frame.Enter(inputs), frame.plan.context);
  NNHAL_RETURN_IF_ERROR(DescribeInputs(frame, segment.outline()));
  frame.Release(frame.plan.inputs);
  NNHAL_ASSIGN_OR_RETURN(auto program, segment.ProgramFor(segment_inputs_, *options_),
                         frame.plan.context);
  return program;
}

}  // namespace nnhal::driver
