#pragma once

#include <cstdint>
#include <mutex>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "hal/base/deadline.h"

namespace nnhal::service {

// A bucket that holds a second's worth of calls, and drains steadily. Thread-safe.
class RateLimit {
 public:
  // `name` is for errors, as in "the calls quota of user:1000".
  RateLimit(std::string name, int64_t per_second)
      : name_(std::move(name)), per_second_(per_second) {}

  // Never waits. The error is ResourceExhausted, and a refused call does not count.
  absl::Status Admit(Deadline now = BootClock::now());

  // Counts a call that cannot be refused. Returns when the bucket will have room again, which is
  // `now` if it has some. The rate must be above 0.
  Deadline Book(Deadline now = BootClock::now());

  // The calls that have not drained yet.
  int64_t Used(Deadline now = BootClock::now());

 private:
  void Drain(Deadline now);

  const std::string name_;
  const int64_t per_second_;
  std::mutex mutex_;
  double level_ = 0;
  Deadline drained_at_;
};

}  // namespace nnhal::service
