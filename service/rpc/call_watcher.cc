#include "service/rpc/call_watcher.h"

#include <chrono>
#include <utility>

namespace nnhal::service {

CallWatcher::Watch::Watch(CallWatcher& watcher, absl::FunctionRef<bool()> has_gone,
                          std::stop_source& cancellation)
    : watcher_(watcher), has_gone_(has_gone), cancellation_(cancellation) {
  const std::scoped_lock lock(watcher_.mutex_);
  watcher_.watches_.push_back(this);
  watcher_.saw_a_call_ = true;
  if (watcher_.asleep_) watcher_.wake_.notify_one();
}

CallWatcher::Watch::~Watch() {
  const std::scoped_lock lock(watcher_.mutex_);
  std::erase(watcher_.watches_, this);
}

CallWatcher::CallWatcher() : thread_([this](const std::stop_token& stop) { Patrol(stop); }) {}

void CallWatcher::Patrol(const std::stop_token& stop) {
  constexpr std::chrono::milliseconds kInterval{20};
  std::unique_lock lock(mutex_);
  while (!stop.stop_requested()) {
    if (!std::exchange(saw_a_call_, false) && watches_.empty()) {
      asleep_ = true;
      wake_.wait(lock, stop, [this] { return saw_a_call_; });
      asleep_ = false;
    }
    wake_.wait_for(lock, stop, kInterval, [] { return false; });
    for (Watch* watch : watches_) {
      if (watch->has_gone_()) watch->cancellation_.request_stop();
    }
  }
}

}  // namespace nnhal::service
