#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <optional>
#include <string_view>
#include <thread>
#include <type_traits>
#include <utility>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "client/transport/fork_guard.h"
#include "hal/base/status.h"

namespace nnhal::python {

// A value that many threads use, and that any of them may destroy. Calls may wait, so none must
// hold the GIL. A signal handler can run in the middle of one, and make calls of its own.
template <typename T>
class Closable {
 public:
  // `noun` is for errors, and outlives this.
  Closable(T value, std::string_view noun) : noun_(noun), value_(std::move(value)) {}

  // `use` returns a Status or a StatusOr.
  template <typename Function>
  std::invoke_result_t<Function, T&> Use(const Function& use) {
    NNHAL_RETURN_IF_ERROR(CheckNotForked());
    NNHAL_RETURN_IF_ERROR(Enter());
    const absl::Cleanup leave = [this] { Leave(); };
    return use(*value_);
  }

  // Waits for the calls in progress, but only for a second, since their daemon may have stopped.
  // The last of them then destroys the value.
  void Close() {
    is_closed_ = true;
    if (!CheckNotForked().ok()) return;  // The lock may be held by a thread that is not here.
    std::unique_lock lock(mutex_);
    if (IsUsedByThisThread()) return;
    left_.wait_for(lock, std::chrono::seconds(1), [this] { return users_.empty(); });
    DestroyIfUnused();
  }

  bool is_closed() const { return is_closed_; }

 private:
  absl::Status Enter() {
    if (is_closed_) return Refusal("closed");  // Without the lock, which is held while it goes.
    const std::scoped_lock lock(mutex_);
    if (is_closed_) return Refusal("closed");
    if (IsUsedByThisThread()) return Refusal("in the call that this signal has interrupted");
    users_.push_back(std::this_thread::get_id());
    return absl::OkStatus();
  }

  void Leave() {
    const std::scoped_lock lock(mutex_);
    std::erase(users_, std::this_thread::get_id());
    if (!is_closed_) return;
    DestroyIfUnused();
    left_.notify_all();
  }

  // The caller of these two holds the lock.
  bool IsUsedByThisThread() const {
    return std::ranges::count(users_, std::this_thread::get_id()) > 0;
  }
  void DestroyIfUnused() {
    if (users_.empty()) value_.reset();
  }

  absl::Status Refusal(std::string_view state) const {
    return InvalidArgument("the ", noun_, " is ", state);
  }

  const std::string_view noun_;
  std::atomic<bool> is_closed_ = false;
  std::mutex mutex_;
  std::condition_variable left_;
  std::vector<std::thread::id> users_;
  std::optional<T> value_;
};

}  // namespace nnhal::python
