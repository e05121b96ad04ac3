#include "service/companion.h"

#include <utility>

#include "hal/status.h"
#include "proto/handover.h"
#include "service/log.h"

namespace nnhal::service {
namespace {

class Companion {
 public:
  Companion(int socket, uid_t user, LeaseTable& leases)
      : socket_(socket), user_(user), leases_(leases) {}
  Companion(const Companion&) = delete;
  Companion& operator=(const Companion&) = delete;

  ~Companion() {
    if (lease_ != nullptr) leases_.Close(lease_id_, user_).IgnoreError();  // It may be closed.
  }

  // Returns why the connection ended.
  absl::Status Serve() {
    NNHAL_RETURN_IF_ERROR(proto::ReceiveGreeting(socket_));
    for (v1::HandoverRequest request;;) {
      NNHAL_ASSIGN_OR_RETURN(UniqueFd fd, proto::ReceiveFrame(socket_, request));
      v1::HandoverReply reply;
      if (const absl::Status status = Answer(request, std::move(fd), reply); !status.ok()) {
        reply.set_error_status(static_cast<int32_t>(ErrorStatusOf(status)));
        reply.set_error_message(std::string(status.message()));
      }
      NNHAL_RETURN_IF_ERROR(proto::SendFrame(socket_, reply));
    }
  }

 private:
  absl::Status Answer(const v1::HandoverRequest& request, UniqueFd fd, v1::HandoverReply& reply) {
    if (lease_ == nullptr) {
      if (!request.has_hold_lease()) return InvalidArgument("the first request must be hold_lease");
      lease_id_ = request.hold_lease();
      NNHAL_ASSIGN_OR_RETURN(lease_, leases_.Use(lease_id_, user_));
      return absl::OkStatus();
    }
    if (!request.has_add_pool()) return InvalidArgument("after hold_lease, only add_pool may come");
    const v1::HandoverRequest::SharedMemory& range = request.add_pool();
    NNHAL_ASSIGN_OR_RETURN(
        std::shared_ptr<const Memory> pool,
        Memory::MapSealed(std::move(fd), range.offset(), range.size(), range.protection()));
    NNHAL_ASSIGN_OR_RETURN(const uint64_t handle, lease_->Add(std::move(pool)));
    reply.set_handle(handle);
    return absl::OkStatus();
  }

  const int socket_;
  const uid_t user_;
  LeaseTable& leases_;
  std::string lease_id_;
  std::shared_ptr<Lease> lease_;
};

}  // namespace

void ServeCompanion(int socket, uid_t user, LeaseTable& leases) {
  const absl::Status end = Companion(socket, user, leases).Serve();
  Log(LogLevel::kDebug, "user ", user, ": ", end.message());
}

}  // namespace nnhal::service
