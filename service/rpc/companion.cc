#include "service/rpc/companion.h"

#include <sys/stat.h>

#include <thread>
#include <utility>

#include "hal/base/status.h"
#include "proto/call_codec.h"
#include "proto/handover.h"
#include "service/monitoring/log.h"

namespace nnhal::service {
namespace {

class Companion {
 public:
  Companion(int socket, const Peer& peer, LeaseTable& leases)
      : socket_(socket), peer_(peer), leases_(leases) {}
  Companion(const Companion&) = delete;
  Companion& operator=(const Companion&) = delete;

  ~Companion() {
    if (lease_ != nullptr) leases_.Close(lease_id_, peer_).IgnoreError();  // It may be closed.
  }

  // Returns why the connection ended.
  absl::Status Serve() {
    NNHAL_RETURN_IF_ERROR(proto::ReceiveGreeting(socket_));
    for (v1::HandoverRequest request;;) {
      NNHAL_ASSIGN_OR_RETURN(proto::Attachment attachment, proto::ReceiveFrame(socket_, request));
      v1::HandoverReply reply;
      UniqueFd exported;
      const absl::StatusOr<uint64_t> handle =
          attachment.status.ok() ? Answer(request, std::move(attachment.fd), exported)
                                 : attachment.status;
      proto::EncodeStatus(handle.status(), reply);
      reply.set_handle(handle.value_or(0));
      NNHAL_RETURN_IF_ERROR(proto::SendFrame(socket_, reply, exported.get()));
      if (!handle.ok()) {
        std::this_thread::sleep_for(TimeUntil(peer_.account->waste.Book()));
      }
    }
  }

 private:
  absl::StatusOr<uint64_t> Answer(const v1::HandoverRequest& request, UniqueFd fd,
                                  UniqueFd& exported) {
    NNHAL_RETURN_IF_ERROR(peer_.AdmitCall());
    if ((lease_ == nullptr) != request.has_hold_lease()) {
      return InvalidArgument("the first request, and no other, must be hold_lease");
    }
    switch (request.step_case()) {
      case v1::HandoverRequest::kHoldLease: {
        lease_id_ = request.hold_lease();
        NNHAL_ASSIGN_OR_RETURN(lease_, leases_.Use(lease_id_, peer_));
        return 0;
      }
      case v1::HandoverRequest::kAddPool:
        return AddPool(request.add_pool(), std::move(fd));
      case v1::HandoverRequest::kAddFence:
        return AddFence(std::move(fd));
      case v1::HandoverRequest::kAddFile:
        return AddFile(std::move(fd));
      case v1::HandoverRequest::kExportFence: {
        NNHAL_ASSIGN_OR_RETURN(const auto fence,
                               lease_->Find<const SyncFence>(request.export_fence()));
        NNHAL_ASSIGN_OR_RETURN(exported, fence->Export());
        return 0;
      }
      case v1::HandoverRequest::STEP_NOT_SET:
        break;
    }
    return InvalidArgument("the request has no step that this daemon knows");
  }

  absl::StatusOr<uint64_t> AddPool(const v1::HandoverRequest::SharedMemory& range, UniqueFd fd) {
    const auto map = [&] {
      return Memory::MapShared(std::move(fd), range.offset(), range.size(), range.protection());
    };
    return lease_->AddPool(range.size(), map, Lease::FileOwner::kClient);
  }

  absl::StatusOr<uint64_t> AddFence(UniqueFd fd) {
    NNHAL_ASSIGN_OR_RETURN(Charge descriptor, peer_.Take(Resource::kDescriptors));
    NNHAL_ASSIGN_OR_RETURN(auto fence, ImportFence(std::move(fd)));
    return lease_->Add<const SyncFence>(std::move(fence), std::move(descriptor));
  }

  absl::StatusOr<uint64_t> AddFile(UniqueFd fd) {
    NNHAL_ASSIGN_OR_RETURN(Charge descriptor, peer_.Take(Resource::kDescriptors));
    struct stat file = {};
    if (fstat(fd.get(), &file) != 0 || !S_ISREG(file.st_mode)) {
      return InvalidArgument("a cache file must be a regular file");
    }
    return lease_->Add<const CacheFile>(std::make_shared<CacheFile>(CacheFile{std::move(fd)}),
                                        std::move(descriptor));
  }

  const int socket_;
  const Peer& peer_;
  LeaseTable& leases_;
  std::string lease_id_;
  std::shared_ptr<Lease> lease_;
};

}  // namespace

void ServeCompanion(int socket, const Peer& peer, LeaseTable& leases) {
  const absl::Status end = Companion(socket, peer, leases).Serve();
  LogLine(LogLevel::kDebug, "companion closed",
          {{"peer", peer.name}, {"pid", peer.pid}, {"reason", std::string(end.message())}});
}

}  // namespace nnhal::service
