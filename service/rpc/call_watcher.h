#pragma once

#include <condition_variable>
#include <mutex>
#include <stop_token>
#include <thread>
#include <vector>

#include "absl/functional/function_ref.h"

namespace nnhal::service {

// Cancels the work of callers that have gone away. A synchronous gRPC server can only be asked
// about that, so a thread asks every few milliseconds while there are calls, and otherwise sleeps.
class CallWatcher {
 public:
  // Watches one call for as long as it lives. `has_gone` is called on the watcher's thread.
  class Watch {
   public:
    Watch(CallWatcher& watcher, absl::FunctionRef<bool()> has_gone, std::stop_source& cancellation);
    Watch(const Watch&) = delete;
    Watch& operator=(const Watch&) = delete;
    ~Watch();

   private:
    friend class CallWatcher;

    CallWatcher& watcher_;
    const absl::FunctionRef<bool()> has_gone_;
    std::stop_source& cancellation_;
  };

  CallWatcher();

 private:
  void Patrol(const std::stop_token& stop);

  std::mutex mutex_;
  std::condition_variable_any wake_;
  std::vector<Watch*> watches_;
  bool saw_a_call_ = false;  // Since the last round. While calls keep coming, none need wake it.
  bool asleep_ = false;
  std::jthread thread_;
};

}  // namespace nnhal::service
