#include "driver/runtime/program_run.h"

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "hal/base/status.h"

namespace nnhal::driver {

// A slice in its queue. It is waited for even after a failure, since the device uses its memory.
struct ProgramRun::Flight {
  ~Flight() { Wait().IgnoreError(); }

  absl::Status Wait() {
    if (completion != nullptr) std::exchange(completion, nullptr)->Finish();
    return std::exchange(is_pending, false) ? done.Wait() : absl::OkStatus();
  }

  Slice slice;
  Submission submission;
  BootClock::time_point start;
  std::chrono::nanoseconds clocked{0};
  Completion* completion = nullptr;
  Fence done;
  bool is_pending = false;
};

absl::StatusOr<bool> ProgramRun::TakeTurn(Turn& turn) {
  if (settings_.profiler != nullptr) {
    NNHAL_RETURN_IF_ERROR(Profile(turn));
    return has_more();
  }
  std::optional<Flight> flights[2];
  std::optional<Flight>* present = &flights[0];
  std::optional<Flight>* behind = &flights[1];
  Start(turn, present->emplace());
  for (; present->has_value(); std::swap(present, behind)) {
    if (has_more() && turn.extend()) Start(turn, behind->emplace());
    NNHAL_RETURN_IF_ERROR(Finish(**present, turn));
    present->reset();
  }
  return has_more();
}

Slice ProgramRun::NextSlice(const Turn& turn) const {
  if (repeat_.passes > 1) return {0, static_cast<int32_t>(program_.commands().size())};
  return program_.slicer().After(last_, turn.is_shared);
}

void ProgramRun::Start(const Turn& turn, Flight& flight) {
  flight.slice = last_ = NextSlice(turn);
  Submission& submission = flight.submission = {.commands = &program_.command_buffer(),
                                                .first_command = last_.first,
                                                .command_count = last_.end - last_.first,
                                                .bindings = bindings_,
                                                .hints = settings_.hints,
                                                .repeat = repeat_,
                                                .queue = turn.queue,
                                                .pieces = last_.pieces};
  // Nothing is queued beside a program's only slice, and a worker would take a second call for it.
  const bool is_whole = last_.first == 0 && last_.pieces.empty() && !has_more();
  if (!is_whole) submission.completion = &flight.completion;
  // Reading the device's clock takes time, and the host's will do while no one else is there.
  if (turn.is_shared || settings_.clocked != nullptr) submission.time_on_device = &flight.clocked;
  if (program_.slicer().is_timed()) flight.start = BootClock::now();
  program_.backend().Submit(submission, flight.done);
  flight.is_pending = true;
}

absl::Status ProgramRun::Finish(Flight& flight, Turn& turn) {
  NNHAL_RETURN_IF_ERROR(flight.Wait());
  turn.clocked += flight.clocked;
  if (settings_.clocked != nullptr) *settings_.clocked += flight.clocked;
  if (Slicer& slicer = program_.slicer(); slicer.is_timed()) {
    const BootClock::time_point start = std::max(flight.start, last_end_);
    last_end_ = BootClock::now();
    const auto time = flight.clocked.count() > 0 ? flight.clocked : last_end_ - start;
    slicer.Learn(flight.slice, time / repeat_.passes);
  }
  return absl::OkStatus();
}

absl::Status ProgramRun::Profile(const Turn& turn) {
  last_ = NextSlice(turn);
  if (!last_.pieces.empty()) return ProfileOneCommand(last_, bindings_, turn);
  std::vector<Binding> bindings(bindings_.begin(), bindings_.end());
  for (int64_t pass = 0; pass < repeat_.passes; ++pass) {
    for (const Stride& stride : repeat_.strides) {
      bindings[stride.slot].offset = bindings_[stride.slot].offset + stride.OffsetAt(pass);
    }
    for (int32_t i = last_.first; i < last_.end; ++i) {
      NNHAL_RETURN_IF_ERROR(ProfileOneCommand({i, i + 1}, bindings, turn));
    }
  }
  return absl::OkStatus();
}

absl::Status ProgramRun::ProfileOneCommand(const Slice& slice, std::span<const Binding> bindings,
                                           const Turn& turn) const {
  BootClock::time_point start = BootClock::now();
  std::chrono::nanoseconds clocked{0};
  Fence done;
  program_.backend().Submit({.commands = &program_.command_buffer(),
                             .first_command = slice.first,
                             .command_count = 1,
                             .bindings = bindings,
                             .hints = settings_.hints,
                             .time_on_device = &clocked,
                             .queue = turn.queue,
                             .pieces = slice.pieces},
                            done);
  NNHAL_RETURN_IF_ERROR(done.Wait());
  const BootClock::time_point end = BootClock::now();
  if (clocked.count() > 0) start = std::max(start, end - clocked);
  if (!slice.pieces.empty()) program_.slicer().Learn(slice, end - start);
  settings_.profiler->Add(program_.commands()[slice.first], start, end,
                          /*begins_pass=*/slice.pieces.first == 0);
  return absl::OkStatus();
}

}  // namespace nnhal::driver
