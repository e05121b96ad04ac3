#include "service/service_manager.h"

#include <sys/socket.h>
#include <sys/un.h>

#include <cstddef>
#include <cstdlib>

#include "hal/base/status.h"
#include "hal/base/unique_fd.h"
#include "service/monitoring/log.h"

namespace nnhal::service {
namespace {

absl::Status Send(std::string_view name, std::string_view state) {
  sockaddr_un address = {.sun_family = AF_UNIX};
  if ((name[0] != '/' && name[0] != '@') || name.size() >= sizeof(address.sun_path)) {
    return InvalidArgument("it is not the address of a Unix socket");
  }
  name.copy(address.sun_path, name.size());
  if (name[0] == '@') address.sun_path[0] = 0;  // In the abstract namespace.
  const UniqueFd sender(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  if (!sender.valid()) return SystemError("cannot make a socket");
  const auto* generic = reinterpret_cast<const sockaddr*>(&address);
  const socklen_t size = offsetof(sockaddr_un, sun_path) + name.size();
  if (TEMP_FAILURE_RETRY(sendto(sender.get(), state.data(), state.size(), 0, generic, size)) < 0) {
    return SystemError("cannot send");
  }
  return absl::OkStatus();
}

}  // namespace

void NotifyServiceManager(std::string_view state) {
  const char* name = std::getenv("NOTIFY_SOCKET");
  if (name == nullptr || *name == 0) return;
  if (const absl::Status sent = Send(name, state); !sent.ok()) {
    Log(LogLevel::kWarning, "NOTIFY_SOCKET is ", Quoted(name), ": ", sent.message());
  }
}

}  // namespace nnhal::service
