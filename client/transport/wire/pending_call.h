// gRPC calls that their caller can walk away from. A blocking call cannot be left: it outlasts even
// its own deadline while the socket is full.
#pragma once

#include <grpcpp/client_context.h>
#include <grpcpp/completion_queue.h>

#include <chrono>
#include <condition_variable>
#include <list>
#include <memory>
#include <mutex>

#include "absl/status/status.h"

namespace nnhal::wire {

// A call that has begun. It has one operation under way at a time, on `queue`, and must have ended
// before it is destroyed. One thread at a time may use it.
class PendingCall {
 public:
  PendingCall() = default;
  PendingCall(const PendingCall&) = delete;
  PendingCall& operator=(const PendingCall&) = delete;
  virtual ~PendingCall() = default;

  // Carries the call on for at most that long. Says whether it has ended, and `status` is set.
  bool Advance(std::chrono::nanoseconds longest);

  // From now on it must not touch its caller's memory.
  virtual void Detach() {}

  // For a call that has ended without a caller: begins another that undoes it, if need be.
  virtual std::unique_ptr<PendingCall> Undo() { return nullptr; }

  grpc::CompletionQueue queue;
  grpc::ClientContext context;
  grpc::Status status;

 private:
  // Takes the outcome of an operation. Starts the next, or returns false if that was the last.
  virtual bool Continue(bool /*succeeded*/) { return false; }

  bool has_ended_ = false;
};

// The calls of one channel that have been given up. A thread sees them to their ends, and outlives
// the channel if it must. Thread-safe.
class Orphans : public std::enable_shared_from_this<Orphans> {
 public:
  // With `goes_first`, later calls wait for it, lest it take effect after them.
  void Adopt(std::unique_ptr<PendingCall> call, bool goes_first);

  // Comes before a new call. It also keeps them from piling up for a daemon that has stopped.
  absl::Status AwaitTurn();

  bool empty();

  // For the end of the channel.
  void CancelAll();

 private:
  struct Orphan {
    std::shared_ptr<PendingCall> call;
    bool goes_first = false;
  };

  bool IsInTheWay() const;
  void Tend();

  std::mutex mutex_;
  std::condition_variable one_ended_;
  std::list<Orphan> orphans_;
  bool is_tended_ = false;
  bool is_cancelled_ = false;
};

}  // namespace nnhal::wire
