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

  Submission submission;
  BootClock::time_point start;
  std::chrono::nanoseconds clocked{0};
  Completion* completion = nullptr;
  Fence done;
  bool is_pending = false;
};

absl::StatusOr<bool> ProgramRun::TakeTurn(Turn& turn) {
  if (settings_.profiler != nullptr) {
    NNHAL_RETURN_IF_ERROR(Profile(NextSlice(turn)));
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

Submission ProgramRun::NextSlice(const Turn& turn) {
  const int32_t first = next_;
  next_ = repeat_.passes > 1 ? static_cast<int32_t>(program_.commands().size())
                             : program_.slicer().EndOfSlice(first, turn.is_shared);
  return {.commands = &program_.command_buffer(),
          .first_command = first,
          .command_count = next_ - first,
          .bindings = bindings_,
          .hints = settings_.hints,
          .repeat = repeat_,
          .queue = turn.queue};
}

void ProgramRun::Start(const Turn& turn, Flight& flight) {
  Submission& submission = flight.submission = NextSlice(turn);
  submission.completion = &flight.completion;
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
    const int32_t first = flight.submission.first_command;
    slicer.Learn(first, first + flight.submission.command_count, time / repeat_.passes);
  }
  return absl::OkStatus();
}

absl::Status ProgramRun::Profile(const Submission& whole) const {
  std::vector<Binding> bindings(whole.bindings.begin(), whole.bindings.end());
  for (int64_t pass = 0; pass < whole.repeat.passes; ++pass) {
    for (const Stride& stride : whole.repeat.strides) {
      bindings[stride.slot].offset = whole.bindings[stride.slot].offset + stride.OffsetAt(pass);
    }
    for (int32_t i = whole.first_command; i < whole.first_command + whole.command_count; ++i) {
      const BootClock::time_point start = BootClock::now();
      std::chrono::nanoseconds clocked{0};
      Fence done;
      program_.backend().Submit(
          {whole.commands, i, 1, bindings, whole.hints, {}, &clocked, whole.queue}, done);
      NNHAL_RETURN_IF_ERROR(done.Wait());
      const BootClock::time_point end = BootClock::now();
      settings_.profiler->Add(program_.commands()[i],
                              clocked.count() > 0 ? std::max(start, end - clocked) : start, end);
    }
  }
  return absl::OkStatus();
}

}  // namespace nnhal::driver
