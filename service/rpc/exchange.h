#pragma once

#include <google/protobuf/message.h>

#include "absl/functional/function_ref.h"
#include "hal/base/status.h"
#include "service/relay/open_call.h"

namespace nnhal::service {

// One call's messages, as its handler sees them. Each is charged.
class Exchange {
 public:
  using Message = google::protobuf::Message;

  // `write` returns false if the caller has gone.
  Exchange(OpenCall& call, absl::FunctionRef<bool(const Message&)> write)
      : call_(call), write_(write) {}

  OpenCall& call() const { return call_; }

  // Returns false at the end of the requests. The charge lasts until the next one.
  absl::StatusOr<bool> Next(Message& request) {
    parsed_ = Charge();
    absl::StatusOr<Charge> parsed = call_.Receive(request);
    if (absl::IsOutOfRange(parsed.status())) return false;
    NNHAL_ASSIGN_OR_RETURN(parsed_, std::move(parsed));
    return true;
  }

  template <typename Request>
  absl::StatusOr<Request> First() {
    Request request;
    NNHAL_ASSIGN_OR_RETURN(const bool has_one, Next(request));
    if (!has_one) return InvalidArgument("the call has no request");
    return request;
  }

  absl::Status Reply(const Message& reply) {
    return Send(reply, (*call_.peer().account)[Resource::kMemory]);
  }

  // For what the daemon says of itself, which even an account with no memory left may ask.
  absl::Status Report(const Message& reply) { return Send(reply, call_.peer().account->overhead); }

 private:
  absl::Status Send(const Message& reply, const Quota& quota) {
    NNHAL_RETURN_IF_ERROR(call_.ChargeReply(reply, quota));
    return write_(reply) ? absl::OkStatus() : absl::CancelledError("the caller has gone");
  }

  OpenCall& call_;
  const absl::FunctionRef<bool(const Message&)> write_;
  Charge parsed_;
};

}  // namespace nnhal::service
