#include "client/transport/wire/companion.h"

#include <poll.h>

#include "client/transport/fork_guard.h"
#include "hal/base/patience.h"
#include "proto/call_codec.h"

namespace nnhal::wire {

absl::Status Companion::HoldLease(const std::string& lease, std::function<void(Handle)> release) {
  release_ = std::move(release);
  NNHAL_RETURN_IF_ERROR(proto::SendGreeting(socket_.get()));
  v1::HandoverRequest request;
  request.set_hold_lease(lease);
  return Exchange(request, -1).status();
}

absl::StatusOr<Handle> Companion::Exchange(const v1::HandoverRequest& request, int fd,
                                           UniqueFd* received) {
  NNHAL_RETURN_IF_ERROR(CheckNotForked());
  NNHAL_ASSIGN_OR_RETURN(const auto lock, Patience::Lock(mutex_));
  v1::HandoverReply reply;
  if (is_owed_a_reply_) {
    NNHAL_RETURN_IF_ERROR(Receive(reply).status());
    if (reply.handle() != 0) release_(reply.handle());
  }
  NNHAL_RETURN_IF_ERROR(Patience::Check());
  // The socket holds no other request, so this does not block.
  NNHAL_RETURN_IF_ERROR(proto::SendFrame(socket_.get(), request, fd));
  is_owed_a_reply_ = true;
  NNHAL_ASSIGN_OR_RETURN(proto::Attachment attachment, Receive(reply));
  NNHAL_RETURN_IF_ERROR(proto::DecodeStatus(reply));
  NNHAL_RETURN_IF_ERROR(attachment.status);
  if (received != nullptr) *received = std::move(attachment.fd);
  return reply.handle();
}

// A reply is sent in one piece, so once any of it is there, reading it does not block.
absl::StatusOr<proto::Attachment> Companion::Receive(v1::HandoverReply& reply) {
  NNHAL_RETURN_IF_ERROR(Patience::Await([this](std::chrono::nanoseconds longest) {
    pollfd watched = {socket_.get(), POLLIN};
    const timespec timeout = ToTimespec(longest);
    return ppoll(&watched, 1, &timeout, nullptr) > 0;
  }));
  is_owed_a_reply_ = false;
  return proto::ReceiveFrame(socket_.get(), reply);
}

bool Companion::HasHungUp() const {
  pollfd watched = {socket_.get(), POLLRDHUP};
  return poll(&watched, 1, 0) > 0;
}

}  // namespace nnhal::wire
