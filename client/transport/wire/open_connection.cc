// Connection::Open and OpenPrivate. They are here so that the interface does not depend on the
// wire.
#include <algorithm>
#include <chrono>
#include <utility>
#include <vector>

#include "client/transport/connection.h"
#include "client/transport/fork_guard.h"
#include "client/transport/renewable.h"
#include "client/transport/wire/grpc_connection.h"
#include "hal/base/patience.h"
#include "hal/base/status.h"
#include "proto/unix_socket.h"

namespace nnhal {
namespace {

absl::StatusOr<std::shared_ptr<Connection>> OverSockets(UniqueFd rpc, UniqueFd companion,
                                                        std::unique_ptr<PrivateDaemon> daemon) {
  auto owned = std::make_unique<wire::Companion>(std::move(companion));
  NNHAL_ASSIGN_OR_RETURN(auto channel, wire::Channel::OverSocket(std::move(rpc)));
  return wire::StartConnection(std::move(channel), std::move(owned), std::move(daemon));
}

// A daemon that has stopped still takes connections, until its backlog is full.
absl::StatusOr<UniqueFd> Connect(const std::filesystem::path& path) {
  const Deadline end = DeadlineAfter(std::chrono::seconds(10));
  absl::StatusOr<UniqueFd> socket;
  NNHAL_RETURN_IF_ERROR(Patience::Await([&](std::chrono::nanoseconds longest) {
    socket = proto::ConnectTo(
        path, std::chrono::ceil<std::chrono::microseconds>(std::min(longest, TimeUntil(end))));
    return !absl::IsDeadlineExceeded(socket.status()) || HasPassed(end);
  }));
  return socket;
}

struct Targets {
  std::vector<wire::TcpTarget> list;
};

// A name server may take seconds, and cannot be interrupted.
absl::StatusOr<std::shared_ptr<Targets>> Resolve(const std::string& address) {
  const auto resolve = [address]() -> absl::StatusOr<std::shared_ptr<Targets>> {
    NNHAL_ASSIGN_OR_RETURN(auto list, wire::ResolveTcpTargets(address));
    return std::make_shared<Targets>(Targets{std::move(list)});
  };
  return Renewable<Targets>(resolve).Get();
}

absl::StatusOr<std::shared_ptr<Connection>> OpenUnix(const std::string& address) {
  NNHAL_ASSIGN_OR_RETURN(const auto path, proto::SocketPathOf(address));
  NNHAL_ASSIGN_OR_RETURN(UniqueFd rpc, Connect(path));
  NNHAL_ASSIGN_OR_RETURN(UniqueFd companion, Connect(path));
  return OverSockets(std::move(rpc), std::move(companion), nullptr);
}

absl::StatusOr<std::shared_ptr<Connection>> OpenTcp(const std::string& address,
                                                    const TcpSecurity& security) {
  NNHAL_ASSIGN_OR_RETURN(const auto targets, Resolve(address));
  NNHAL_ASSIGN_OR_RETURN(const proto::TlsMaterial tls, proto::LoadTlsMaterial(security),
                         Quoted(address));
  absl::StatusOr<std::shared_ptr<Connection>> connection;
  for (const wire::TcpTarget& target : targets->list) {
    connection = wire::StartConnection(wire::Channel::OverTcp(target, tls), nullptr, nullptr);
    if (connection.ok()) return connection;
  }
  if (!absl::IsUnavailable(connection.status())) return connection;
  // gRPC seldom says which it is.
  return absl::UnavailableError(
      Text("nothing listens there, or the two ends do not ",
           tls.certificate.empty() ? "both allow plain TCP" : "accept each other's certificates",
           " (", connection.status().message(), ")"));
}

}  // namespace

absl::StatusOr<std::shared_ptr<Connection>> Connection::Open(const std::string& address,
                                                             const TcpSecurity& tcp) {
  NNHAL_RETURN_IF_ERROR(CheckNotForked());
  absl::StatusOr<std::shared_ptr<Connection>> connection =
      proto::IsUnixAddress(address) ? OpenUnix(address) : OpenTcp(address, tcp);
  const absl::Status& status = connection.status();
  if (status.ok() || absl::IsInvalidArgument(status)) return connection;
  const std::string context = Text("cannot reach the daemon at ", Quoted(address));
  NNHAL_RETURN_IF_ERROR(Patience::Check(), context);
  if (absl::IsResourceExhausted(status)) return WithContext(status, context);
  return absl::UnavailableError(Text(context, ": ", status.message()));
}

absl::StatusOr<std::shared_ptr<Connection>> Connection::OpenPrivate(int threads) {
  NNHAL_RETURN_IF_ERROR(CheckNotForked());
  NNHAL_ASSIGN_OR_RETURN(PrivateDaemon::Started started, PrivateDaemon::Start(threads));
  NNHAL_ASSIGN_OR_RETURN(
      auto connection,
      OverSockets(std::move(started.rpc), std::move(started.companion), std::move(started.daemon)),
      "the private daemon did not start");
  return connection;
}

}  // namespace nnhal
