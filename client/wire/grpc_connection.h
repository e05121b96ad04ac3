#pragma once

#include <memory>

#include "client/connection.h"
#include "client/private_daemon.h"
#include "client/wire/channel.h"
#include "client/wire/companion.h"

namespace nnhal::wire {

// Agrees on the protocol, and opens a lease. `companion` is null over TCP, and `daemon` unless it
// is a private one.
absl::StatusOr<std::shared_ptr<Connection>> StartConnection(std::unique_ptr<Channel> channel,
                                                            std::unique_ptr<Companion> companion,
                                                            std::unique_ptr<PrivateDaemon> daemon);

}  // namespace nnhal::wire
