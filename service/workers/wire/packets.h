// Pairs of sockets that keep messages apart, and can pass a descriptor with each.
#pragma once

#include <string>
#include <string_view>
#include <utility>

#include "absl/status/statusor.h"
#include "hal/base/unique_fd.h"

namespace nnhal::workers {

absl::StatusOr<std::pair<UniqueFd, UniqueFd>> MakePacketSockets();

enum class Blocking : bool { kNo, kYes };

// `bytes` is not empty. Unavailable if the other end has closed.
absl::Status SendPacket(int socket, std::string_view bytes, Blocking blocking, int fd = -1);

// Waits for one, and is empty once the other end has closed. Without `fd` none is accepted.
std::string ReceivePacket(int socket, UniqueFd* fd = nullptr);

}  // namespace nnhal::workers
