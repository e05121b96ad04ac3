// How long work is set aside, or abandoned, part of the way through.
//
// Code that can run for long calls Checkpoint as it goes, and needs to know nothing else:
//
//   for (int64_t row = 0; row < rows; ++row) {
//     Checkpoint(columns);
//     ...
//   }
//
// Whoever runs that code says what is to happen there:
//
//   return Supervise([&] { return CheckStillWanted(options); }, [&] { return Compile(model); });
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"

namespace nnhal {

// A step is about a nanosecond of work, such as one element of a simple loop. Polls are this close
// because a step that meets a page fault or a subnormal number takes a thousand times as long.
inline constexpr int64_t kStepsBetweenPolls = 1 << 10;

// What a tight loop over neighboring elements may do between two checkpoints.
inline constexpr int64_t kStepsPerChunk = 1 << 14;

// Unwinds work that is no longer wanted. Whatever survives std::bad_alloc survives this too.
struct Abandoned {
  absl::Status reason;
};

// While it exists, this thread's checkpoints call `poll`, up to a million times a second. That may
// block, which sets the work aside. If it returns an error, the checkpoint throws Abandoned, and
// the next one polls again. Supervisors nest.
class Supervisor {
 public:
  using Poll = absl::FunctionRef<absl::Status()>;

  // What `poll` refers to outlives it.
  explicit Supervisor(Poll poll) : poll_(poll), outer_(innermost_) { innermost_ = this; }
  Supervisor(const Supervisor&) = delete;
  Supervisor& operator=(const Supervisor&) = delete;
  ~Supervisor() { innermost_ = outer_; }

  // That of this thread, or null.
  static const Supervisor* Innermost() { return innermost_; }

  // Polls it, and then those around it. Threads that help with its work call this too, so the poll
  // of work that can have helpers must be thread-safe.
  absl::Status PollAll() const;

 private:
  friend void Checkpoint(int64_t steps);

  static void PollOrThrow();

  static inline thread_local constinit const Supervisor* innermost_ = nullptr;
  static inline thread_local constinit int64_t steps_until_poll_ = kStepsBetweenPolls;

  const Poll poll_;
  const Supervisor* const outer_;
};

// Counts `steps` of work. It usually costs a subtraction and a branch, and on a thread without a
// supervisor it has no effect. Otherwise it may block or throw. So do not call it from a
// destructor, through C code, or while holding a lock that another client's run needs.
inline void Checkpoint(int64_t steps) {
  if ((Supervisor::steps_until_poll_ -= steps) <= 0) [[unlikely]] {  // NOLINT(*-if-condition)
    Supervisor::PollOrThrow();
  }
}

// Returns what `work` does, which is a Status or a StatusOr, or else the error of `poll` for which
// it was abandoned.
template <typename Work>
std::invoke_result_t<Work&> Supervise(Supervisor::Poll poll, Work&& work) {
  try {
    const Supervisor supervisor(poll);
    return work();
  } catch (const Abandoned& abandoned) {
    return abandoned.reason;
  }
}

// Calls `visit(first, end)` for consecutive ranges that cover `count` items, with a checkpoint
// before each. For a loop that is too tight to have one inside it.
template <typename Visit>
void ForEachChunk(int64_t count, int64_t steps_per_item, Visit&& visit) {
  const int64_t steps = std::clamp<int64_t>(steps_per_item, 1, kStepsPerChunk);
  const int64_t chunk = kStepsPerChunk / steps;
  for (int64_t first = 0; first < count; first += chunk) {
    const int64_t items = std::min(chunk, count - first);
    Checkpoint(items * steps);
    visit(first, first + items);
  }
}

// As memcpy and memset, with checkpoints. The pointers may be null if `size` is 0. Ranges that
// overlap, as a client's may, give a wrong copy and nothing worse.
void CopyBytes(void* to, const void* from, int64_t size);
void FillBytes(void* to, std::byte value, int64_t size);

}  // namespace nnhal
