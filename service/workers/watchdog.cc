#include "service/workers/watchdog.h"

#include <algorithm>

#include "hal/base/status.h"

namespace nnhal::workers {

absl::Status Watchdog::Tick(Signs signs) {
  // Answering a pulse takes far less, and a compiler gets more even on a crowded machine.
  const bool is_busy = compiles_ && signs.cpu_time - last_.cpu_time > tick_ / 50;
  waited_ += tick_;
  counted_ += is_busy ? tick_ / kLeniencyWhileBusy : tick_;
  silent_ = signs.pulses == last_.pulses ? silent_ + tick_ : std::chrono::nanoseconds(0);
  last_ = signs;
  if (timeout_.count() == 0) return absl::OkStatus();
  if (silent_ >= std::min<std::chrono::nanoseconds>(kFrozenAfter, timeout_)) {
    return GeneralFailure("it was frozen");
  }
  if (counted_ < timeout_) return absl::OkStatus();
  return GeneralFailure("a call had not returned after ",
                        std::chrono::duration<double>(waited_).count(), " s");
}

}  // namespace nnhal::workers
