// A gRPC call that has been let in. Its connection's gate and its handler both hold it.
#pragma once

#include <google/protobuf/message.h>

#include <condition_variable>
#include <deque>
#include <memory>
#include <mutex>
#include <stop_token>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "service/tenancy/accounts.h"

namespace nnhal::service {

// A request as it came.
struct RawMessage {
  Charge charge;
  std::string bytes;
};

// Thread-safe.
class OpenCall {
 public:
  // The charge for a call's thread also covers one request, and one reply, of this size.
  static constexpr int64_t kCoveredBytes = 4 << 10;

  OpenCall(Peer peer, Charge thread) : peer_(std::move(peer)), thread_(std::move(thread)) {}

  const Peer& peer() const { return peer_; }

  // Stopped if the caller goes away while the handler is at work.
  std::stop_source cancellation() const { return cancellation_; }

  // For the handler. Waits for the next request, and returns the charge for `message`. The error is
  // OutOfRange if the caller has sent its last.
  absl::StatusOr<Charge> Receive(google::protobuf::Message& message);

  // Charges `quota` for a reply, until the caller has read all that the call sends. The replies of
  // a stream go one at a time.
  absl::Status ChargeReply(const google::protobuf::Message& reply, const Quota& quota);

  // Says that the handler has ended, and whether the call counted against the caller's rate.
  void Finish(bool is_counted);

  // For the gate.
  void Deliver(RawMessage message);
  void EndRequests();
  bool has_unread() const;
  bool is_backlogged() const;  // The handler is behind, and no more should be read for now.

  // Returns whether the call had been counted.
  bool Close();

 private:
  const Peer peer_;
  const Charge thread_;
  std::stop_source cancellation_;

  // These belong to the handler's thread.
  std::vector<Charge> reply_charges_;
  int64_t reply_bytes_ = 0;

  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<RawMessage> unread_;
  size_t unread_bytes_ = 0;
  bool has_all_requests_ = false;
  bool is_finished_ = false;
  bool is_counted_ = false;
  bool is_closed_ = false;
};

// How a handler finds its call: by a random token, which the gate adds to the call's metadata.
// Thread-safe.
class OpenCalls {
 public:
  static constexpr char kTokenKey[] = "nnhal-call";

  // Returns the token.
  absl::StatusOr<std::string> Add(std::shared_ptr<OpenCall> call);
  void Remove(const std::string& token);

  // Null if the call has been closed.
  std::shared_ptr<OpenCall> Find(const std::string& token) const;

 private:
  mutable std::mutex mutex_;
  std::unordered_map<std::string, std::shared_ptr<OpenCall>> calls_;
};

}  // namespace nnhal::service
