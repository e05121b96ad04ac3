#pragma once

#include <atomic>
#include <cstddef>
#include <memory>
#include <span>
#include <string>

#include "absl/status/statusor.h"
#include "client/transport/wire/tcp_targets.h"
#include "hal/base/unique_fd.h"
#include "nnhal/v1/device_service.pb.h"
#include "proto/calls.h"
#include "proto/tcp.h"

namespace nnhal::v1 {
class GetStatusResponse;
}  // namespace nnhal::v1

namespace nnhal::wire {

struct CallOptions {
  bool is_quick = false;  // It involves no computing, so a daemon that stays silent is given up on.

  // It may take any time. So it is cancelled with its caller, and later calls never wait for it.
  bool is_long = false;

  bool is_harmless = false;  // It leaves nothing behind, so it is cancelled at a deadline too.
};

// gRPC, behind an interface that keeps its headers out of other files. Calls wait and are given up
// as those of a Connection. Thread-safe.
class Channel {
 public:
  static absl::StatusOr<std::unique_ptr<Channel>> OverSocket(UniqueFd socket);
  static std::unique_ptr<Channel> OverTcp(const TcpTarget& target, const proto::TlsMaterial& tls);
  virtual ~Channel() = default;

#define NNHAL_DECLARE(Name)                                                         \
  virtual absl::StatusOr<v1::Name##Response> Call(const v1::Name##Request& request, \
                                                  const CallOptions& options = {}) = 0;
  NNHAL_UNARY_CALLS(NNHAL_DECLARE)
#undef NNHAL_DECLARE

  virtual absl::Status GetStatus(v1::GetStatusResponse& response) = 0;

  // As Connection::Release.
  virtual absl::Status Release(const v1::ReleaseRequest& request) = 0;

  // Called once. The lease then ends with this channel, and the daemon's death is noticed at once.
  virtual absl::Status HoldLease(const std::string& lease) = 0;

  // `where` has all but the data.
  virtual absl::Status WritePool(v1::WritePoolRequest where, std::span<const std::byte> data) = 0;
  virtual absl::Status ReadPool(v1::ReadPoolRequest where, std::span<std::byte> data) = 0;

  // Once it is lost, it stays so: a daemon that has come back does not know the lease.
  bool lost() const { return lost_; }
  absl::Status MarkLost(std::string_view detail = "");

 private:
  std::atomic<bool> lost_ = false;
};

}  // namespace nnhal::wire
