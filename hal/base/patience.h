// How long a thread is willing to wait for another process, which may be slow or stopped.
//
// Whoever has a deadline says so once, and every wait further down obeys it:
//
//   const Patience patience(options);
//   ...
//   NNHAL_RETURN_IF_ERROR(Patience::Await([&](auto longest) { return Sleep(longest); }));
#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <future>
#include <mutex>
#include <stop_token>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "hal/base/deadline.h"

namespace nnhal {

// Limits the waits of the thread that made it, for as long as it exists. One that is made within
// another adds its limits to those. A thread without any waits for ever.
class Patience {
 public:
  Patience(Deadline deadline, std::stop_token cancellation);

  template <typename Options>
  explicit Patience(const Options& options) : Patience(options.deadline, options.cancellation) {}

  // For a thread that works for the one that has `shared`, which outlives this.
  static Patience Within(Patience& shared) { return Patience(shared, nullptr); }

  // Ends once `is_interrupted` says so. That is asked on this thread, every 20 ms or so, and may
  // itself make calls, to which no limit of this thread applies.
  using IsInterrupted = bool (*)();
  static Patience Until(IsInterrupted is_interrupted) { return Patience(is_interrupted); }

  Patience(const Patience&) = delete;
  Patience& operator=(const Patience&) = delete;
  ~Patience();

  // Whether a wait was given up while this existed. What it waited for may then still go on.
  bool gave_up() const { return gave_up_; }

  // Whether a wait of this thread could be given up.
  static bool IsLimited();

  // DeadlineExceeded or Cancelled, once the thread's patience has run out.
  static absl::Status Check();

  // Calls `wait` until it returns true, or else gives up with the error of Check. It may block for
  // as long as it is told. An answer is awaited for a few milliseconds past a deadline, since the
  // other process knows that too, and is about to answer.
  static absl::Status Await(absl::FunctionRef<bool(std::chrono::nanoseconds longest)> wait);

  template <typename T>
  static absl::Status Await(const std::future<T>& future) {
    return Await([&](std::chrono::nanoseconds longest) {
      return future.wait_for(longest) == std::future_status::ready;
    });
  }

  // For a mutex that is held during such waits.
  static absl::StatusOr<std::unique_lock<std::timed_mutex>> Lock(std::timed_mutex& mutex);

 private:
  explicit Patience(IsInterrupted is_interrupted);
  Patience(Patience& outer, std::nullptr_t);

  bool WasInterrupted();

  Patience* const replaced_;  // The thread's, before this.
  Patience* const outer_;     // Whose limits apply too.
  const Deadline deadline_ = kNoDeadline;
  const std::stop_token cancellation_;
  const IsInterrupted is_interrupted_ = nullptr;
  Deadline next_question_;
  std::atomic<bool> was_interrupted_ = false;
  std::atomic<bool> gave_up_ = false;
};

}  // namespace nnhal
