#pragma once

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/client.h"

namespace nnhal {

// Client::Connect, except that those who ask for the same daemons get the same client, for as long
// as one of them holds it. So a process starts one private daemon, and the priorities of all its
// models count against each other. The arguments are those of ClientOptions. Thread-safe.
absl::StatusOr<std::shared_ptr<const Client>> SharedClient(const std::vector<std::string>& targets,
                                                           int private_daemon_threads);

}  // namespace nnhal
