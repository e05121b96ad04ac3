#include "driver/compile/slicer.h"

#include <algorithm>
#include <bit>
#include <utility>

namespace nnhal::driver {
namespace {

// Even a command with no work takes time to launch. This is its part of a slice's work.
constexpr double kLeastWork = 1e-3;

}  // namespace

Slicer::Slicer(std::span<const Cost> commands, const BackendInfo& backend)
    : work_per_slice_(backend.work_per_slice), time_per_slice_(backend.time_per_slice) {
  if (is_timed()) {
    for (const auto& [work, pieces] : commands)
      commands_.push_back({{std::max(work, kLeastWork * work_per_slice_), pieces}});
    nanoseconds_per_work_ = static_cast<double>(time_per_slice_.count()) / work_per_slice_;
    return;
  }
  double work = 0;
  for (int32_t i = 0; i < std::ssize(commands); ++i) {
    total_work_ += commands[i].work;
    work += commands[i].work;
    if (work >= work_per_slice_ || i + 1 == std::ssize(commands)) {
      ends_by_work_.push_back(i + 1);
      work = 0;
    }
  }
}

// That other commands were fast for their work is no reason to run a long one in one go.
double Slicer::Estimate(const Command& command) const {
  const double assumed = static_cast<double>(time_per_slice_.count()) / work_per_slice_;
  const double pace = std::max(nanoseconds_per_work_, command.cost.pieces > 1 ? assumed : 0);
  return command.nanoseconds.value_or(command.cost.work * pace);
}

double Slicer::Estimate(int32_t first, int32_t end) const {
  double sum = 0;
  for (const Command& command : std::span(commands_).subspan(first, end - first))
    sum += Estimate(command);
  return sum;
}

double Slicer::LimitAfter(const Slice& last, bool is_shared) const {
  const auto limit = static_cast<double>(TimePerSlice(is_shared).count());
  const auto count = static_cast<int32_t>(commands_.size());
  return is_shared || (last.end == 0 && Estimate(0, count) <= limit) ? limit : limit / 2;
}

Slice Slicer::OneCommandWithin(const Slice& last, double limit) const {
  const int32_t index = last.is_unfinished ? last.first : last.end;
  const Command& command = commands_[index];
  const int32_t count = command.cost.pieces;
  const double time = std::max(Estimate(command), last.is_unfinished ? command.latest : 0);
  if (!last.is_unfinished && (count == 1 || time <= limit)) return {index, index + 1};
  const auto fitting = static_cast<uint32_t>(std::clamp<double>(count * limit / time, 1, count));
  const int32_t first = last.is_unfinished ? last.pieces.end : 0;
  const auto end =
      static_cast<int32_t>(std::min<int64_t>(int64_t{first} + std::bit_floor(fitting), count));
  return {index, index + 1, {first, end}, end < count};
}

Slice Slicer::After(const Slice& last, bool is_shared) const {
  const int32_t first = last.end;
  if (!is_timed()) return {first, *std::ranges::upper_bound(ends_by_work_, first)};
  const std::scoped_lock lock(mutex_);
  const double limit = LimitAfter(last, is_shared);
  if (const Slice one = OneCommandWithin(last, limit); !one.pieces.empty()) return one;
  const auto count = static_cast<int32_t>(commands_.size());
  // Doubles the slice for as long as it stays aligned, and short enough.
  int32_t end = first + 1;
  double time = Estimate(first, end);
  while (end < count && first % (2 * (end - first)) == 0) {
    const int32_t doubled = std::min(2 * end - first, count);
    time += Estimate(end, doubled);
    if (time > limit) break;
    end = doubled;
  }
  return {first, end};
}

int64_t Slicer::MostPasses(bool is_shared) const {
  double passes = work_per_slice_ / std::max(total_work_, 1.0);
  if (is_timed()) {
    const std::scoped_lock lock(mutex_);
    passes = static_cast<double>(TimePerSlice(is_shared).count()) /
             std::max(Estimate(0, static_cast<int32_t>(commands_.size())), 1.0);
  }
  return static_cast<int64_t>(std::clamp(passes, 1.0, 1e9));
}

// Pieces may differ, as the windows of a pool do, so the slowest count for the next run. It takes
// two slow slices in a row, or one hiccup would have that run cut to bits.
void Slicer::LearnFromPieces(Command& command, const Slice& slice, double time) {
  const double whole = time * command.cost.pieces / (slice.pieces.end - slice.pieces.first);
  const double before = std::exchange(command.latest, whole);
  if (slice.pieces.first == 0) return;
  command.slowest = std::max(command.slowest, std::min(before, whole));
  if (!slice.is_unfinished) command.nanoseconds = std::exchange(command.slowest, 0);
}

void Slicer::Learn(const Slice& slice, std::chrono::nanoseconds time) {
  const double took = std::max(static_cast<double>(time.count()), 1.0);
  const std::scoped_lock lock(mutex_);
  if (!slice.pieces.empty()) return LearnFromPieces(commands_[slice.first], slice, took);
  const std::span commands = std::span(commands_).subspan(slice.first, slice.end - slice.first);
  double factor = took / Estimate(slice.first, slice.end);
  // A measurement replaces a guess. But once there is one, a hiccup must not undo it.
  const bool was_guessed = !commands.back().nanoseconds;
  if (!was_guessed) factor = std::min(factor, 2.0);
  for (Command& command : commands) command.nanoseconds = factor * Estimate(command);
  if (!was_guessed) return;
  double work = 0;
  double measured = 0;
  for (const Command& command : commands_) {
    if (!command.nanoseconds) break;
    work += command.cost.work;
    measured += *command.nanoseconds;
  }
  if (work > 0) nanoseconds_per_work_ = measured / work;
}

}  // namespace nnhal::driver
