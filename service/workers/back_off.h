#pragma once

#include <algorithm>
#include <chrono>
#include <utility>

namespace nnhal::workers {

// Waits that double, up to a limit.
class BackOff {
 public:
  BackOff(std::chrono::milliseconds first, std::chrono::milliseconds longest)
      : first_(first), longest_(longest), next_(first) {}

  std::chrono::milliseconds Next() { return std::exchange(next_, std::min(2 * next_, longest_)); }
  void Reset() { next_ = first_; }

 private:
  std::chrono::milliseconds first_;
  std::chrono::milliseconds longest_;
  std::chrono::milliseconds next_;
};

}  // namespace nnhal::workers
