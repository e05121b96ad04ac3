#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <utility>

#include "absl/status/statusor.h"
#include "client/transport/connection.h"

namespace nnhal {

// How repeated runs reach a daemon.
enum class Transport : uint8_t {
  kBurst,  // Through shared memory where that is possible, and otherwise by gRPC.
  kGrpc,
};

// The connection to one daemon, which is replaced when the daemon has died. Thread-safe.
class DaemonLink {
 public:
  using Opener = std::function<absl::StatusOr<std::shared_ptr<Connection>>()>;

  static absl::StatusOr<std::shared_ptr<DaemonLink>> Open(Opener open, Transport transport);

  Transport transport() const { return transport_; }

  // A live connection. While the daemon is away, each call tries once and gives kDeadObject.
  absl::StatusOr<std::shared_ptr<Connection>> Current();

  // Keeps trying until `deadline`.
  absl::Status WaitUntilAlive(Deadline deadline);

 private:
  DaemonLink(Opener open, Transport transport) : open_(std::move(open)), transport_(transport) {}

  const Opener open_;
  const Transport transport_;
  std::timed_mutex mutex_;
  std::shared_ptr<Connection> connection_;
};

}  // namespace nnhal
