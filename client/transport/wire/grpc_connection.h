#pragma once

#include <memory>

#include "client/transport/connection.h"
#include "client/transport/private_daemon.h"
#include "client/transport/wire/channel.h"
#include "client/transport/wire/companion.h"

namespace nnhal::wire {

// Agrees on the protocol, and opens a lease. `companion` is null over TCP, and `daemon` unless it
// is a private one.
absl::StatusOr<std::shared_ptr<Connection>> StartConnection(std::unique_ptr<Channel> channel,
                                                            std::unique_ptr<Companion> companion,
                                                            std::unique_ptr<PrivateDaemon> daemon);

}  // namespace nnhal::wire
