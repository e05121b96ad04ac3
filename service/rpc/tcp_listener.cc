#include "service/rpc/tcp_listener.h"

#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <array>
#include <memory>
#include <set>

#include "hal/base/status.h"
#include "proto/tcp.h"

namespace nnhal::service {
namespace {

in_port_t& PortOf(sockaddr* address) {
  return address->sa_family == AF_INET6 ? reinterpret_cast<sockaddr_in6*>(address)->sin6_port
                                        : reinterpret_cast<sockaddr_in*>(address)->sin_port;
}

// Leaves the port that it got in `address`. If it fails, errno says why.
bool Listen(const UniqueFd& socket, addrinfo& address) {
  const auto set = [&](int level, int option, int value) {
    return setsockopt(socket.get(), level, option, &value, sizeof(value)) == 0;
  };
  // Connections inherit all but the first option. Their buffers would otherwise grow to megabytes,
  // and gRPC's pings cannot get past a reply that a vanished peer has left unsent.
  constexpr int kBufferBytes = 256 << 10;
  constexpr int kSilenceMs = 20'000;
  return socket.valid() && set(SOL_SOCKET, SO_REUSEADDR, 1) && set(IPPROTO_TCP, TCP_NODELAY, 1) &&
         set(SOL_SOCKET, SO_RCVBUF, kBufferBytes) && set(SOL_SOCKET, SO_SNDBUF, kBufferBytes) &&
         set(IPPROTO_TCP, TCP_USER_TIMEOUT, kSilenceMs) &&
         (address.ai_family != AF_INET6 || set(IPPROTO_IPV6, IPV6_V6ONLY, 0)) &&
         bind(socket.get(), address.ai_addr, address.ai_addrlen) == 0 &&
         listen(socket.get(), SOMAXCONN) == 0 &&
         getsockname(socket.get(), address.ai_addr, &address.ai_addrlen) == 0;
}

}  // namespace

absl::StatusOr<TcpListener> TcpListener::Open(const std::string& address) {
  NNHAL_ASSIGN_OR_RETURN(const proto::HostAndPort parts, proto::SplitAddress(address));
  const addrinfo wanted = {.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* first = nullptr;
  if (const int error = getaddrinfo(parts.host.c_str(), parts.port.c_str(), &wanted, &first)) {
    return InvalidArgument("cannot look up ", Quoted(parts.host), ": ", gai_strerror(error));
  }
  const std::unique_ptr<addrinfo, decltype(&freeaddrinfo)> owner(first, freeaddrinfo);

  TcpListener listener = {.port = ntohs(PortOf(first->ai_addr))};
  std::set<std::string> seen;  // /etc/hosts may give one twice.
  for (addrinfo* each = first; each != nullptr; each = each->ai_next) {
    if (!seen.emplace(reinterpret_cast<char*>(each->ai_addr), each->ai_addrlen).second) continue;
    PortOf(each->ai_addr) = htons(listener.port);
    UniqueFd fd(socket(each->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
    if (Listen(fd, *each)) {
      listener.port = ntohs(PortOf(each->ai_addr));
      listener.sockets.push_back(std::move(fd));
    } else if (errno == EADDRINUSE) {
      return absl::AlreadyExistsError("the address is in use");
    } else if (errno != EADDRNOTAVAIL && errno != EAFNOSUPPORT) {
      return SystemError("cannot open a socket");
    }
  }
  if (listener.sockets.empty()) return InvalidArgument("the address is not this machine's");
  return listener;
}

int64_t BufferBytesOf(int socket) {
  int64_t total = 0;
  for (const int option : {SO_RCVBUF, SO_SNDBUF}) {
    int bytes = 0;
    socklen_t size = sizeof(bytes);
    getsockopt(socket, SOL_SOCKET, option, &bytes, &size);
    total += bytes;
  }
  return total;
}

absl::StatusOr<std::string> HostOfPeer(int socket) {
  sockaddr_storage storage = {};
  auto* const address = reinterpret_cast<sockaddr*>(&storage);
  socklen_t size = sizeof(storage);
  std::array<char, NI_MAXHOST> text = {};
  if (getpeername(socket, address, &size) != 0 ||
      getnameinfo(address, size, text.data(), text.size(), nullptr, 0, NI_NUMERICHOST) != 0) {
    return SystemError("cannot identify a client");
  }
  constexpr std::string_view kMapped = "::ffff:";
  std::string host = text.data();
  if (host.starts_with(kMapped) && host.find('.') != std::string::npos)
    host.erase(0, kMapped.size());
  return host;
}

}  // namespace nnhal::service
