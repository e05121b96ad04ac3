// Addresses of daemons, and the Unix sockets behind them.
#pragma once

#include <chrono>
#include <filesystem>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "hal/base/unique_fd.h"

namespace nnhal::proto {

inline bool IsUnixAddress(std::string_view address) { return address.starts_with("unix:"); }

// The path in "unix:PATH" or "unix:///PATH".
absl::StatusOr<std::filesystem::path> SocketPathOf(std::string_view address);

// Where daemons put their sockets by default, and clients look: the user's folder if
// XDG_RUNTIME_DIR is set, and then the system's.
std::vector<std::filesystem::path> SocketFolders();

// A path may be longer than sockaddr_un allows, as long as its last part is not.

// Returns a blocking socket. The error is NotFound if there is no such file, and Unavailable if
// nobody listens on it. It is DeadlineExceeded if the listener's backlog stays full for `longest`.
absl::StatusOr<UniqueFd> ConnectTo(const std::filesystem::path& path,
                                   std::chrono::microseconds longest = std::chrono::seconds(10));

// Returns a non-blocking socket, in a new file that only this user can connect to.
absl::StatusOr<UniqueFd> ListenAt(const std::filesystem::path& path);

// gRPC needs this of a socket that it is given.
absl::Status MakeNonBlocking(int socket);

}  // namespace nnhal::proto
