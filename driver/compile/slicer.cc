#include "driver/compile/slicer.h"

#include <algorithm>

namespace nnhal::driver {
namespace {

// Even a command with no work takes time to launch. This is its part of a slice's work.
constexpr double kLeastWork = 1e-3;

}  // namespace

Slicer::Slicer(std::span<const CommandDescription> commands, const BackendInfo& backend)
    : work_per_slice_(backend.work_per_slice), time_per_slice_(backend.time_per_slice) {
  if (is_timed()) {
    for (const CommandDescription& command : commands)
      commands_.push_back({std::max(command.work, kLeastWork * work_per_slice_)});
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

double Slicer::Estimate(int32_t first, int32_t end) const {
  double sum = 0;
  for (const Command& command : std::span(commands_).subspan(first, end - first))
    sum += command.nanoseconds.value_or(command.work * nanoseconds_per_work_);
  return sum;
}

int32_t Slicer::EndOfSlice(int32_t first, bool is_shared) const {
  if (!is_timed()) return *std::ranges::upper_bound(ends_by_work_, first);
  const auto limit = static_cast<double>(TimePerSlice(is_shared).count());
  const std::scoped_lock lock(mutex_);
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
  return end;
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

void Slicer::Learn(int32_t first, int32_t end, std::chrono::nanoseconds time) {
  const std::scoped_lock lock(mutex_);
  const std::span slice = std::span(commands_).subspan(first, end - first);
  double factor = std::max(static_cast<double>(time.count()), 1.0) / Estimate(first, end);
  // A measurement replaces a guess. But once there is one, a hiccup must not undo it.
  const bool was_guessed = !slice.back().nanoseconds;
  if (!was_guessed) factor = std::min(factor, 2.0);
  for (Command& command : slice) {
    command.nanoseconds =
        factor * command.nanoseconds.value_or(command.work * nanoseconds_per_work_);
  }
  if (!was_guessed) return;
  double work = 0;
  double measured = 0;
  for (const Command& command : commands_) {
    if (!command.nanoseconds) break;
    work += command.work;
    measured += *command.nanoseconds;
  }
  if (work > 0) nanoseconds_per_work_ = measured / work;
}

}  // namespace nnhal::driver
