#pragma once

#include <atomic>
#include <mutex>
#include <optional>
#include <shared_mutex>
#include <string_view>
#include <type_traits>
#include <utility>

#include "client/transport/fork_guard.h"
#include "hal/base/status.h"

namespace nnhal::python {

// A value that many threads use, and that any of them may destroy. Calls may wait, so none must
// hold the GIL.
template <typename T>
class Closable {
 public:
  // `noun` is for errors, and outlives this.
  Closable(T value, std::string_view noun) : noun_(noun), value_(std::move(value)) {}

  // `use` returns a Status or a StatusOr.
  template <typename Function>
  std::invoke_result_t<Function, T&> Use(const Function& use) {
    NNHAL_RETURN_IF_ERROR(CheckNotForked());
    if (is_closed_) return Refusal();  // Or a stream of calls could keep Close waiting.
    const std::shared_lock lock(mutex_);
    if (!value_) return Refusal();
    return use(*value_);
  }

  // Waits for the calls in progress.
  void Close() {
    is_closed_ = true;
    if (!CheckNotForked().ok()) return;  // The lock may be held by a thread that is not here.
    const std::scoped_lock lock(mutex_);
    value_.reset();
  }

  bool is_closed() const { return is_closed_; }

 private:
  absl::Status Refusal() const { return InvalidArgument("the ", noun_, " is closed"); }

  const std::string_view noun_;
  std::atomic<bool> is_closed_ = false;
  std::shared_mutex mutex_;
  std::optional<T> value_;
};

}  // namespace nnhal::python
