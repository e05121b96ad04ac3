#include "driver/loops/loop_runner.h"

#include <algorithm>
#include <array>
#include <cstdlib>

#include "driver/runtime/interpreter.h"
#include "hal/base/status.h"
#include "hal/device/loop_stepping.h"
#include "hal/model/elements.h"

namespace nnhal::driver::loops {
namespace {

using std::chrono::nanoseconds;

// Work says little of how long a small pass takes, so a repeat is cut into slices by the clock.
constexpr nanoseconds kSliceTime = std::chrono::microseconds(500);

using SmallBytes = std::array<std::byte, kMostCells * sizeof(int32_t)>;

ElementType ElementTypeFor(const Rewrite::SmallValue& value) {
  return value.is_boolean ? ElementType::kBool : ElementType::kInt32;
}

std::span<std::byte> BytesFor(const Rewrite::SmallValue& value, SmallBytes& bytes) {
  return std::span(bytes).first(value.elements.size() * (value.is_boolean ? 1 : sizeof(int32_t)));
}

}  // namespace

absl::Status LoopNeverEnds() {
  return MakeStatus(ErrorStatus::kMissedDeadlinePersistent,
                    "the loop never ends, so it would run past any timeout");
}

LoopRunner::LoopRunner(const LoopPlan& plan, Interpreter& interpreter)
    : plan_(plan),
      rewrite_(*plan.loop->rewrite),
      interpreter_(interpreter),
      numbers_(rewrite_.formulas.value_count()) {}

absl::StatusOr<bool> LoopRunner::Run(std::vector<Value>& values, nanoseconds timeout,
                                     Deadline enclosing) {
  timeout_ = timeout;
  NNHAL_RETURN_IF_ERROR(CheckStillWanted(interpreter_.options()));
  absl::StatusOr<bool> has_run = TryToRun(values, enclosing);
  variables_.clear();
  tracks_.clear();
  outputs_.clear();
  return has_run;
}

absl::StatusOr<bool> LoopRunner::TryToRun(std::vector<Value>& values, Deadline end) {
  const Loop& loop = *plan_.loop;
  if (!interpreter_.Accepts(loop.condition, values) || !interpreter_.Accepts(loop.body, values))
    return false;
  NNHAL_RETURN_IF_ERROR(CountPassesFor(values));
  if (passes_.is_endless()) return LoopNeverEnds();
  if (passes_.is_exact() && passes_.count == 0) return true;
  if (!passes_.is_exact()) {
    if (!rewrite_.needs_condition) return false;
    NNHAL_ASSIGN_OR_RETURN(const bool is_entered, interpreter_.Test(loop.condition, values, end));
    if (!is_entered) return true;
  }

  // Only now that there is a pass may the hoisted work run, since it can fail.
  variables_ = values;
  variables_.resize(rewrite_.pass.inputs.size());
  if (!rewrite_.hoisted.operations.empty() || !rewrite_.hoisted.outputs.empty()) {
    NNHAL_RETURN_IF_ERROR(interpreter_.Call(plan_.hoisted, values,
                                            std::span(variables_).subspan(values.size()), end));
  }
  if (!plan_.needs_no_pass()) {
    NNHAL_ASSIGN_OR_RETURN(const bool is_placed, PlaceWindows());
    if (!is_placed || !interpreter_.Accepts(plan_.pass, variables_)) return false;
    NNHAL_ASSIGN_OR_RETURN(bool has_run, TryToRepeat(end));
    if (!has_run) {
      NNHAL_ASSIGN_OR_RETURN(has_run, Step(end));
    }
    if (!has_run) return false;
  }
  NNHAL_RETURN_IF_ERROR(Exit(values));
  return true;
}

// The values are read once, here. What the client writes to them later steers no address.
absl::Status LoopRunner::CountPassesFor(const std::vector<Value>& values) {
  for (const Rewrite::SmallValue& symbols : rewrite_.symbols) {
    SmallBytes bytes;
    const auto [buffer, offset] = values[symbols.position].binding;
    NNHAL_RETURN_IF_ERROR(buffer->Read(offset, BytesFor(symbols, bytes)));
    for (size_t i = 0; i < symbols.elements.size(); ++i) {
      numbers_[symbols.elements[i]] =
          static_cast<int32_t>(LoadElement(ElementTypeFor(symbols), bytes.data(), i));
    }
  }
  rewrite_.formulas.Evaluate(numbers_);
  passes_ = rewrite_.needs_condition ? Passes() : kEndless;
  for (const CounterTest<FormulaId>& test : rewrite_.tests) {
    passes_ = Both(passes_, CountPasses(test.Map([&](FormulaId id) { return numbers_[id]; })));
  }
  return absl::OkStatus();
}

bool LoopRunner::PlaceWindow(const Rewrite::Rows& rows, Track& track) const {
  if (!passes_.is_bounded()) return false;
  const Value& whole = variables_[rows.variable];
  const std::optional<Placement> placement = Place(
      rows.window.Map([&](FormulaId id) { return numbers_[id]; }), whole.dimensions, passes_.count);
  if (!placement) return false;
  track = {{.dimensions = placement->shape,
            .binding = {whole.binding.buffer,
                        whole.binding.offset + placement->offset * rows.element_size},
            .storage = whole.storage},
           {.bytes = placement->stride * rows.element_size}};
  return true;
}

// A list gets memory of its own, in which the passes then write their rows.
absl::StatusOr<bool> LoopRunner::PlaceWindows() {
  tracks_.resize(rewrite_.views.size() + rewrite_.outputs.size());
  for (size_t i = 0; i < rewrite_.views.size(); ++i) {
    if (!PlaceWindow(rewrite_.views[i], tracks_[i])) return false;
    variables_[rewrite_.first_view() + i] = tracks_[i].first;
  }
  for (size_t i = 0; i < rewrite_.outputs.size(); ++i) {
    const std::optional<Rewrite::Rows>& rows = rewrite_.outputs[i].rows;
    if (!rows) continue;
    Value& list = variables_[rows->variable];
    const Binding before = list.binding;  // The caller's value keeps it alive.
    const int64_t size = ElementCount(list.dimensions) * rows->element_size;
    NNHAL_ASSIGN_OR_RETURN(list.storage, interpreter_.buffers().Take(size));
    list.binding = {list.storage.get()};
    Track& track = OutputTrack(i);
    if (!PlaceWindow(*rows, track)) return false;
    // The next pass may read a row, so it must not write over it.
    const int64_t row_size = ElementCount(track.first.dimensions) * rows->element_size;
    if (passes_.count > 1 && std::abs(track.stride.bytes) < row_size) return false;
    if (!passes_.is_exact() || passes_.count * row_size < size) {
      NNHAL_RETURN_IF_ERROR(list.binding.buffer->Copy(*before.buffer, before.offset, size));
    }
  }
  return true;
}

// The bound, and not the condition alone, ends the loop: it is what the windows were checked for.
absl::StatusOr<bool> LoopRunner::Step(Deadline end) {
  const std::span<const Value> values = std::span(variables_).first(rewrite_.hoisted.inputs.size());
  outputs_.resize(rewrite_.outputs.size());
  int64_t pass = 0;
  bool rows_fit = true;
  const auto test = [&](Deadline deadline) -> absl::StatusOr<bool> {
    if (!rows_fit || (passes_.is_bounded() && pass == passes_.count)) return false;
    if (!rewrite_.needs_condition || pass == 0) return true;
    return interpreter_.Test(plan_.loop->condition, values, deadline);
  };
  const auto run_pass = [&](Deadline deadline) -> absl::Status {
    for (size_t i = 0; i < rewrite_.views.size(); ++i)
      variables_[rewrite_.first_view() + i].binding = tracks_[i].At(pass);
    for (size_t i = 0; i < outputs_.size(); ++i) {
      if (!rewrite_.outputs[i].rows) continue;
      const Track& track = OutputTrack(i);
      interpreter_.PlaceOutput(
          plan_.pass, i,
          {.binding = track.At(pass),
           .storage = track.first.storage,
           .room = ElementCount(track.first.dimensions) * rewrite_.outputs[i].rows->element_size});
    }
    NNHAL_RETURN_IF_ERROR(interpreter_.Call(plan_.pass, variables_, outputs_, deadline));
    for (size_t i = 0; i < outputs_.size(); ++i) {
      const auto& [position, rows] = rewrite_.outputs[i];
      if (rows && outputs_[i].dimensions != OutputTrack(i).first.dimensions) rows_fit = false;
      if (position) variables_[*position] = std::exchange(outputs_[i], {});
    }
    ++pass;
    return absl::OkStatus();
  };
  NNHAL_RETURN_IF_ERROR(StepThroughLoop(interpreter_.clock(), timeout_, end, test, run_pass));
  passes_ = {Passes::Kind::kExactly, pass};
  return rows_fit;
}

// Returns false, having done nothing, unless each pass leaves the shapes as it found them.
absl::StatusOr<bool> LoopRunner::TryToRepeat(Deadline end) {
  if (plan_.repeated == nullptr) return false;
  std::shared_ptr<const Program> cached;
  const Program* program = plan_.repeated->static_program();
  if (program == nullptr) {
    NNHAL_ASSIGN_OR_RETURN(cached,
                           interpreter_.ProgramFor(plan_.pass, *plan_.repeated, variables_));
    program = cached.get();
  }
  const std::span<const Slot> slots = std::span(plan_.slots).last(program->outputs().size());
  for (size_t i = 0; i < slots.size(); ++i) {
    const auto& [position, rows] = rewrite_.outputs[slots[i].track - rewrite_.views.size()];
    const Dimensions& shape = program->outputs()[i].dimensions;
    if ((position && shape != variables_[*position].dimensions) ||
        (rows && shape != tracks_[slots[i].track].first.dimensions)) {
      return false;
    }
  }
  for (size_t i = 0; i < slots.size(); ++i) {
    if (rewrite_.outputs[slots[i].track - rewrite_.views.size()].rows) continue;
    const int64_t half = RoundUp(program->outputs()[i].byte_size(), kPreferredAlignment);
    NNHAL_ASSIGN_OR_RETURN(const PooledBuffer halves,
                           interpreter_.buffers().Take(plan_.unrolled ? half : 2 * half));
    tracks_[slots[i].track] = {{.dimensions = program->outputs()[i].dimensions,
                                .binding = {halves.get()},
                                .storage = halves},
                               {.bytes = plan_.unrolled ? 0 : half, .alternates = true}};
  }
  NNHAL_RETURN_IF_ERROR(Repeat(plan_.unrolled ? *plan_.unrolled : *program, end),
                        interpreter_.ContextOf(plan_.loop->body));
  for (size_t i = 0; i < rewrite_.outputs.size(); ++i) {
    if (const auto position = rewrite_.outputs[i].position) {
      variables_[*position] = OutputTrack(i).first;
      variables_[*position].binding = OutputTrack(i).At(passes_.count - 1);
    }
  }
  return true;
}

// Adds the binding of `slot` for a submission that starts at `pass`.
void LoopRunner::Bind(const Slot& slot, int64_t pass) {
  if (slot.is_carried) --pass;
  if (slot.track < 0 || pass < 0) return bindings_.push_back(variables_[slot.variable].binding);
  const Track& track = tracks_[slot.track];
  const bool goes_back = track.stride.alternates && pass % 2 == 1;
  strides_.push_back({static_cast<int32_t>(bindings_.size()),
                      goes_back ? -track.stride.bytes : track.stride.bytes,
                      track.stride.alternates});
  bindings_.push_back(track.At(pass));
}

// Pass 0 reads the loop's values where they are, so it is a submission of its own. It also shows
// how many passes fit into a slice. One that is longer than that is cut as any program is.
absl::Status LoopRunner::Repeat(const Program& program, Deadline end) {
  if (program.commands().empty()) return absl::OkStatus();
  NNHAL_ASSIGN_OR_RETURN(const PooledBuffer arena,
                         interpreter_.buffers().Take(program.arena_bytes()));
  const int64_t rounds = plan_.unrolled ? 1 : passes_.count;
  int64_t done = 0;
  int64_t batch = 1;
  std::optional<ProgramRun> run;
  BootClock::time_point start;
  return interpreter_.Schedule([&](Turn& turn) -> absl::StatusOr<bool> {
    const Slicer& slicer = program.slicer();
    if (!run) {
      start = interpreter_.clock().now();
      if (start >= end) return LoopTimedOut(timeout_, done);
      batch = std::min(batch, slicer.MostPasses(turn.is_shared));
      bindings_.assign(1, {arena.get()});
      strides_.clear();
      for (const auto& [port, pass] : plan_.unrolled_slots) Bind(plan_.slots[port], pass);
      for (size_t i = 0; !plan_.unrolled && i < plan_.slots.size(); ++i) Bind(plan_.slots[i], done);
      if (batch == 1) strides_.clear();
      run.emplace(program, bindings_, interpreter_.settings(), nnhal::Repeat{batch, strides_});
    }
    NNHAL_ASSIGN_OR_RETURN(const bool has_more, run->TakeTurn(turn));
    if (has_more) return true;
    run.reset();
    done += batch;
    if (done == rounds) return false;
    const BootClock::time_point now = interpreter_.clock().now();
    const nanoseconds slice_time = std::max(kSliceTime, slicer.TimePerSlice(turn.is_shared));
    const int64_t affordable = batch * std::clamp(end - now, nanoseconds(0), slice_time) /
                               std::max(now - start, nanoseconds(1));
    batch = std::clamp<int64_t>(affordable, 1, rounds - done);
    return true;
  });
}

absl::Status LoopRunner::Exit(std::vector<Value>& values) {
  for (const auto& [position, rows] : rewrite_.outputs) {
    if (position) values[*position] = variables_[*position];
    if (rows) values[rows->variable] = variables_[rows->variable];
  }
  if (rewrite_.closed_forms.empty()) return absl::OkStatus();
  numbers_[kPassesSymbol] = Wrap(passes_.count);
  rewrite_.formulas.Evaluate(numbers_);
  for (const Rewrite::SmallValue& closed : rewrite_.closed_forms) {
    SmallBytes bytes;
    for (size_t i = 0; i < closed.elements.size(); ++i) {
      StoreElement(ElementTypeFor(closed), bytes.data(), i, numbers_[closed.elements[i]]);
    }
    NNHAL_ASSIGN_OR_RETURN(const PooledBuffer storage,
                           interpreter_.buffers().Take(sizeof(bytes), Staging::kForHost));
    NNHAL_RETURN_IF_ERROR(storage.get()->Write(0, BytesFor(closed, bytes)));
    values[closed.position] = {
        .dimensions = closed.shape, .binding = {storage.get()}, .storage = storage};
  }
  return absl::OkStatus();
}

}  // namespace nnhal::driver::loops
