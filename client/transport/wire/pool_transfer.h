#pragma once

#include <memory>
#include <string>

#include "client/transport/connection.h"
#include "client/transport/pool_loan.h"
#include "client/transport/wire/channel.h"
#include "proto/model_codec.h"

namespace nnhal::wire {

// Gets memory to a daemon in the best way that there is: shared, inside the message if it is small,
// or streamed into a pool of the daemon's own that mirrors it. Thread-safe.
class PoolTransfer {
 public:
  // `channel` belongs to `connection`, and so does this.
  PoolTransfer(const std::shared_ptr<Connection>& connection, Channel& channel, std::string lease)
      : connection_(*connection), owner_(connection), channel_(channel), lease_(std::move(lease)) {}

  bool CanShare(const Memory& pool) const { return pool.fd() >= 0 && connection_.IsLocal(); }

  // The shared pool or the mirror. It is made on first use, and released with `pool`.
  absl::StatusOr<Handle> HandleOf(const Memory& pool);

  // Copy `bytes`, a part of `pool`, to and from its mirror. They do nothing if it is shared.
  absl::Status Upload(const Memory& pool, std::span<const std::byte> bytes);
  absl::Status Download(const Memory& pool, std::span<std::byte> bytes);

  // These upload what the daemon will read. A model's message is good while the result is held.
  absl::StatusOr<PoolLoans> Encode(const Model& model, v1::Model& message);
  absl::Status Encode(const Request& request, v1::Request& message);

  // Downloads the outputs that lie in mirrors.
  absl::Status FetchOutputs(const Request& request, const v1::Request& sent,
                            const v1::ExecuteResponse& response);

 private:
  class RemotePool;

  absl::StatusOr<std::unique_ptr<RemotePool>> CreateRemote(const Memory& pool);
  absl::Status Write(const Memory& pool, Handle mirror, std::span<const std::byte> bytes);
  absl::StatusOr<Handle> Lend(const Memory& pool);

  // `handle_of` is for the pools that do not go inside the message.
  proto::HandleSource HandlesFor(std::span<const RequestPool> pools,
                                 absl::StatusOr<Handle> (PoolTransfer::*handle_of)(const Memory&));

  Connection& connection_;
  const std::weak_ptr<Connection> owner_;
  Channel& channel_;
  const std::string lease_;
  const uint64_t key_ = UniqueId();
};

}  // namespace nnhal::wire
