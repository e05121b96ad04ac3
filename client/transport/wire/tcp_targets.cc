#include "client/transport/wire/tcp_targets.h"

#include <netdb.h>

#include <algorithm>
#include <atomic>
#include <memory>
#include <random>

#include "absl/strings/str_split.h"
#include "hal/base/status.h"
#include "proto/tcp.h"

namespace nnhal::wire {
namespace {

absl::Status Resolve(const std::string& name, std::vector<TcpTarget>& targets) {
  NNHAL_ASSIGN_OR_RETURN(const proto::HostAndPort parts, proto::SplitAddress(name));
  const addrinfo wanted = {.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* first = nullptr;
  if (const int error = getaddrinfo(parts.host.c_str(), parts.port.c_str(), &wanted, &first)) {
    return absl::UnavailableError(Text("cannot resolve its host: ", gai_strerror(error)));
  }
  const std::shared_ptr<addrinfo> owner(first, freeaddrinfo);
  for (const addrinfo* each = first; each != nullptr; each = each->ai_next) {
    char host[NI_MAXHOST];
    if (getnameinfo(each->ai_addr, each->ai_addrlen, host, sizeof(host), nullptr, 0,
                    NI_NUMERICHOST) != 0) {
      continue;
    }
    const std::string uri = each->ai_family == AF_INET6 ? Text("ipv6:[", host, "]:", parts.port)
                                                        : Text("ipv4:", host, ":", parts.port);
    if (std::ranges::count(targets, uri, &TcpTarget::uri) == 0) targets.push_back({uri, name});
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::vector<TcpTarget>> ResolveTcpTargets(const std::string& address) {
  // Only gRPC can ask a name server of the caller's choice.
  if (address.starts_with("dns://") && !address.starts_with("dns:///")) {
    return std::vector<TcpTarget>{{address}};
  }
  std::string names = address;
  for (const std::string_view scheme : {"dns:///", "dns:", "ipv4:", "ipv6:"}) {
    if (names.starts_with(scheme)) names.erase(0, scheme.size());
  }
  std::vector<TcpTarget> targets;
  for (const absl::string_view name : absl::StrSplit(names, ',')) {
    NNHAL_RETURN_IF_ERROR(Resolve(std::string(name), targets));
  }
  if (targets.empty()) return absl::UnavailableError("its host has no address");
  static std::atomic<uint32_t> turn = std::random_device()();
  std::ranges::sort(targets, {}, &TcpTarget::uri);
  std::ranges::rotate(targets, targets.begin() + turn++ % std::ssize(targets));
  return targets;
}

}  // namespace nnhal::wire
