#include "service/relay/open_call.h"

#include "absl/strings/escaping.h"
#include "hal/base/status.h"
#include "service/cache/cache_key.h"
#include "service/calls/charged_parse.h"

namespace nnhal::service {

absl::StatusOr<Charge> OpenCall::Receive(google::protobuf::Message& message) {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [this] { return is_closed_ || has_all_requests_ || !unread_.empty(); });
  if (is_closed_) return absl::CancelledError("the caller has gone");
  if (unread_.empty()) return absl::OutOfRangeError("the call has no further request");
  const RawMessage raw = std::move(unread_.front());
  unread_.pop_front();
  unread_bytes_ -= raw.bytes.size();
  lock.unlock();
  return ParseCharged(raw.bytes, message, (*peer_.account)[Resource::kMemory]);
}

absl::Status OpenCall::ChargeReply(const google::protobuf::Message& reply, const Quota& quota) {
  const auto size = static_cast<int64_t>(reply.ByteSizeLong());
  if (size <= kCoveredBytes) return absl::OkStatus();
  const int64_t bytes = 2 * size;  // The message, and its bytes.
  if (bytes <= reply_bytes_) return absl::OkStatus();
  NNHAL_ASSIGN_OR_RETURN(Charge charge, quota.Take(bytes - reply_bytes_), "the reply");
  reply_charges_.push_back(std::move(charge));
  reply_bytes_ = bytes;
  return absl::OkStatus();
}

void OpenCall::Finish(bool is_counted) {
  const std::scoped_lock lock(mutex_);
  is_finished_ = true;
  is_counted_ = is_counted;
}

void OpenCall::Deliver(RawMessage message) {
  const std::scoped_lock lock(mutex_);
  unread_bytes_ += message.bytes.size();
  unread_.push_back(std::move(message));
  changed_.notify_one();
}

void OpenCall::EndRequests() {
  const std::scoped_lock lock(mutex_);
  has_all_requests_ = true;
  changed_.notify_one();
}

bool OpenCall::has_unread() const {
  const std::scoped_lock lock(mutex_);
  return !unread_.empty();
}

bool OpenCall::is_backlogged() const {
  constexpr size_t kMostMessages = 256;
  constexpr size_t kMostBytes = 1 << 20;
  const std::scoped_lock lock(mutex_);
  return unread_.size() >= kMostMessages || (unread_.size() > 1 && unread_bytes_ >= kMostBytes);
}

bool OpenCall::Close() {
  std::unique_lock lock(mutex_);
  is_closed_ = true;
  unread_.clear();
  changed_.notify_one();
  if (is_finished_) return is_counted_;
  lock.unlock();
  cancellation_.request_stop();
  return false;
}

absl::StatusOr<std::string> OpenCalls::Add(std::shared_ptr<OpenCall> call) {
  NNHAL_ASSIGN_OR_RETURN(const std::string secret, RandomBytes(16));
  std::string token = absl::BytesToHexString(secret);
  const std::scoped_lock lock(mutex_);
  calls_.emplace(token, std::move(call));
  return token;
}

void OpenCalls::Remove(const std::string& token) {
  const std::scoped_lock lock(mutex_);
  calls_.erase(token);
}

std::shared_ptr<OpenCall> OpenCalls::Find(const std::string& token) const {
  const std::scoped_lock lock(mutex_);
  const auto found = calls_.find(token);
  return found != calls_.end() ? found->second : nullptr;
}

}  // namespace nnhal::service
