#pragma once

#include <atomic>
#include <cstdint>
#include <string>
#include <thread>

namespace nnhal::cli {

// While it lives, a line on standard error says what the program is doing. The line appears only on
// a terminal and after half a second, and is erased at the end.
class Progress {
 public:
  // `total` is the number of steps, or 0 if they cannot be counted.
  explicit Progress(std::string activity, int64_t total = 0);

  // Cheap enough for a timed loop.
  void SetDone(int64_t steps) { done_.store(steps, std::memory_order_relaxed); }

 private:
  void Show(const std::stop_token& stop) const;

  const std::string activity_;
  const int64_t total_;
  std::atomic<int64_t> done_ = 0;
  std::jthread thread_;
};

// Returns what `work` does, and shows `activity` meanwhile.
template <typename Work>
auto WithProgress(const char* activity, const Work& work) {
  const Progress progress(activity);
  return work();
}

}  // namespace nnhal::cli
