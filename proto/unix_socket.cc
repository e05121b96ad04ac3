#include "proto/unix_socket.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include <algorithm>
#include <cstdlib>
#include <string>

#include "hal/base/status.h"

namespace nnhal::proto {
namespace {

// Calls `use`, which is bind or connect, and returns its errno or 0. A path that is too long is
// reached through a descriptor of its folder.
int UseAddress(int (*use)(int, const sockaddr*, socklen_t), int socket,
               const std::filesystem::path& path) {
  sockaddr_un address = {.sun_family = AF_UNIX};
  std::string name = path;
  UniqueFd folder;
  if (name.size() >= sizeof(address.sun_path) && path.has_parent_path()) {
    folder = UniqueFd(open(path.parent_path().c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
    if (!folder.valid()) return errno;
    name = Text("/proc/self/fd/", folder.get(), "/", path.filename().string());
  }
  if (name.size() >= sizeof(address.sun_path)) return ENAMETOOLONG;
  name.copy(address.sun_path, name.size());
  const auto* generic = reinterpret_cast<const sockaddr*>(&address);
  return TEMP_FAILURE_RETRY(use(socket, generic, sizeof(address))) == 0 ? 0 : errno;
}

}  // namespace

absl::StatusOr<std::filesystem::path> SocketPathOf(std::string_view address) {
  for (const std::string_view scheme : {"unix://", "unix:"}) {
    if (address.starts_with(scheme) && address.size() > scheme.size()) {
      return std::filesystem::path(address.substr(scheme.size()));
    }
  }
  return InvalidArgument("the address ", Quoted(address), " is not of the form unix:PATH");
}

std::vector<std::filesystem::path> SocketFolders() {
  std::vector<std::filesystem::path> folders;
  if (const char* runtime = std::getenv("XDG_RUNTIME_DIR"); runtime != nullptr && *runtime != 0) {
    folders.push_back(std::filesystem::path(runtime) / "nnhal");
  }
  folders.emplace_back("/run/nnhal");
  return folders;
}

absl::StatusOr<UniqueFd> ConnectTo(const std::filesystem::path& path,
                                   std::chrono::microseconds longest) {
  UniqueFd connection(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  if (!connection.valid()) return SystemError("cannot make a socket");
  // This also bounds connect, which would wait for ever on a stopped daemon with a full backlog.
  const int64_t microseconds = std::max<int64_t>(longest.count(), 1);  // 0 would be no limit.
  const timeval patience = {microseconds / 1'000'000, microseconds % 1'000'000};
  setsockopt(connection.get(), SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience));
  const int error = UseAddress(connect, connection.get(), path);
  if (error == 0) return connection;
  if (error == ENOENT) return absl::NotFoundError("there is no such socket");
  if (error == ECONNREFUSED) return absl::UnavailableError("nothing listens on that socket");
  if (error == EAGAIN) return absl::DeadlineExceededError("it accepts no more connections");
  return SystemError("cannot connect", error);
}

absl::StatusOr<UniqueFd> ListenAt(const std::filesystem::path& path) {
  UniqueFd listener(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  // Linux gives the file the socket's own mode, so it is never open to others, even briefly.
  if (!listener.valid() || fchmod(listener.get(), S_IRUSR | S_IWUSR) != 0) {
    return SystemError("cannot make a socket");
  }
  if (const int error = UseAddress(bind, listener.get(), path); error != 0) {
    return SystemError("cannot create the socket", error);
  }
  if (listen(listener.get(), SOMAXCONN) != 0) return SystemError("cannot listen");
  return listener;
}

absl::Status MakeNonBlocking(int socket) {
  const int flags = fcntl(socket, F_GETFL);
  if (flags >= 0 && fcntl(socket, F_SETFL, flags | O_NONBLOCK) == 0) return absl::OkStatus();
  return SystemError("cannot configure a socket");
}

}  // namespace nnhal::proto
