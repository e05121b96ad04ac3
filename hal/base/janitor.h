#pragma once

#include <chrono>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <stop_token>
#include <thread>
#include <utility>

namespace nnhal {

// Does a chore a while after it is called for, so that the caller need not wait for it. It has a
// thread only while there has lately been something to do. Thread-safe.
class Janitor {
 public:
  // `chore` returns whether it should be done again after another `delay`.
  Janitor(std::chrono::milliseconds delay, std::function<bool()> chore)
      : delay_(delay), chore_(std::move(chore)) {}

  // The calls within one delay count as one. If the system has no thread to give, the chore waits
  // for a later call.
  void Call();

 private:
  void Work(const std::stop_token& stopped);

  const std::chrono::milliseconds delay_;
  const std::function<bool()> chore_;
  std::mutex mutex_;
  std::condition_variable_any called_;
  bool is_called_ = false;
  bool is_at_work_ = false;
  std::jthread thread_;  // Last, so that it ends first.
};

}  // namespace nnhal
