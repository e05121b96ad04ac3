#include "client/transport/wire/companion.h"

#include <poll.h>

#include "client/transport/fork_guard.h"
#include "proto/call_codec.h"
#include "proto/handover.h"

namespace nnhal::wire {

absl::Status Companion::HoldLease(const std::string& lease) {
  NNHAL_RETURN_IF_ERROR(proto::SendGreeting(socket_.get()));
  v1::HandoverRequest request;
  request.set_hold_lease(lease);
  return Exchange(request, -1).status();
}

absl::StatusOr<Handle> Companion::Exchange(const v1::HandoverRequest& request, int fd,
                                           UniqueFd* received) {
  NNHAL_RETURN_IF_ERROR(CheckNotForked());
  const std::scoped_lock lock(mutex_);
  NNHAL_RETURN_IF_ERROR(proto::SendFrame(socket_.get(), request, fd));
  v1::HandoverReply reply;
  NNHAL_ASSIGN_OR_RETURN(proto::Attachment attachment, proto::ReceiveFrame(socket_.get(), reply));
  NNHAL_RETURN_IF_ERROR(proto::DecodeStatus(reply));
  NNHAL_RETURN_IF_ERROR(attachment.status);
  if (received != nullptr) *received = std::move(attachment.fd);
  return reply.handle();
}

bool Companion::HasHungUp() const {
  pollfd watched = {socket_.get(), POLLRDHUP};
  return poll(&watched, 1, 0) > 0;
}

}  // namespace nnhal::wire
