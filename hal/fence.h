#pragma once

#include <condition_variable>
#include <mutex>
#include <optional>

#include "absl/status/status.h"

namespace nnhal {

// Carries the outcome of one piece of work from the thread that ends it to those that wait.
class Fence {
 public:
  // Ends the wait. Only the first call counts. The fence may be destroyed as soon as Wait returns.
  void Signal(absl::Status outcome);

  // Blocks until Signal, and returns its outcome.
  absl::Status Wait();

 private:
  std::mutex mutex_;
  std::condition_variable signalled_;
  std::optional<absl::Status> outcome_;
};

}  // namespace nnhal
