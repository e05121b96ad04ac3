#pragma once

#include <chrono>
#include <cstdint>

#include "absl/status/status.h"

namespace nnhal::workers {

// Judges one wait for a worker. It counts ticks and not time, so a machine that was suspended, or a
// daemon that was stopped together with its workers, blames no one.
class Watchdog {
 public:
  // A process that has answered no pulse for this long is frozen, whatever its backend is doing.
  static constexpr std::chrono::seconds kFrozenAfter{3};

  // A compiler may take long, so time in which it computes counts this many times less. Any other
  // call that computes for long is more likely to be spinning on a dead device.
  static constexpr int kLeniencyWhileBusy = 10;

  // Both grow while the worker lives.
  struct Signs {
    int64_t pulses = 0;
    std::chrono::nanoseconds cpu_time{0};
  };

  // With a `timeout` of 0 it never objects.
  Watchdog(std::chrono::nanoseconds tick, std::chrono::nanoseconds timeout, bool compiles,
           Signs signs)
      : tick_(tick), timeout_(timeout), compiles_(compiles), last_(signs) {}

  // An error says why the worker must go.
  absl::Status Tick(Signs signs);

 private:
  std::chrono::nanoseconds tick_;
  std::chrono::nanoseconds timeout_;
  bool compiles_;
  Signs last_;
  std::chrono::nanoseconds waited_{0};
  std::chrono::nanoseconds counted_{0};
  std::chrono::nanoseconds silent_{0};
};

}  // namespace nnhal::workers
