#include "hal/base/janitor.h"

#include <pthread.h>

#include "hal/base/thread.h"

namespace nnhal {

void Janitor::Call() {
  const std::scoped_lock lock(mutex_);
  if (!is_at_work_) {
    auto started = StartThread([this](const std::stop_token& stopped) { Work(stopped); });
    is_at_work_ = started.ok();
    if (is_at_work_) thread_ = *std::move(started);
  }
  if (!std::exchange(is_called_, true)) called_.notify_one();
}

void Janitor::Work(const std::stop_token& stopped) {
  constexpr std::chrono::seconds kLinger{1};
  pthread_setname_np(pthread_self(), "nnhal-janitor");
  std::unique_lock lock(mutex_);
  while (called_.wait_for(lock, stopped, kLinger, [&] { return is_called_; })) {
    if (called_.wait_for(lock, stopped, delay_, [&] { return stopped.stop_requested(); })) return;
    is_called_ = false;
    lock.unlock();
    const bool again = chore_();
    lock.lock();
    is_called_ = is_called_ || again;
  }
  is_at_work_ = false;
}

}  // namespace nnhal
