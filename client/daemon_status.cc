#include "client/daemon_status.h"

#include <algorithm>
#include <utility>

#include "client/transport/discovery/discovery.h"
#include "client/transport/fork_guard.h"
#include "client/transport/log.h"
#include "client/transport/wire/channel.h"
#include "hal/base/status.h"
#include "nnhal/v1/status_service.pb.h"
#include "proto/unix_socket.h"

namespace nnhal {
namespace {

using Response = v1::GetStatusResponse;

RunStatistics Decode(const v1::RunStatistics& message) {
  return {message.runs(),    message.failures(),  message.queue_depth(),
          message.mean_us(), message.median_us(), message.p99_us()};
}

ClientStatus Decode(const Response::Client& message) {
  ClientStatus client = {message.id(),         message.peer(),       message.account(),
                         message.pid(),        message.program(),    message.age_seconds(),
                         message.pool_bytes(), message.model_count()};
  for (const Response::Model& model : message.models()) {
    client.models.push_back({model.handle(), model.device(), model.priority(), model.signature(),
                             model.prepare_ms(), Decode(model.statistics()), model.name(),
                             model.own_bytes(), model.shared_bytes()});
  }
  client.command_line = message.command_line();
  client.own_bytes = message.own_bytes();
  client.shared_bytes = message.shared_bytes();
  return client;
}

absl::StatusOr<DaemonStatus> Ask(wire::Channel& channel, const std::string& address) {
  Response message;
  const absl::Status asked = channel.GetStatus(message);
  if (absl::IsUnimplemented(asked)) return Unsupported("it is too old to report its status");
  NNHAL_RETURN_IF_ERROR(asked);
  DaemonStatus daemon = {address,
                         message.version(),
                         message.uptime_seconds(),
                         message.shows_all(),
                         message.resident_bytes(),
                         message.client_count()};
  for (const Response::Device& device : message.devices()) {
    daemon.devices.push_back({device.name(), device.models(), Decode(device.statistics())});
  }
  for (const Response::Account& account : message.accounts()) {
    daemon.accounts.push_back({account.name()});
    for (const Response::Usage& usage : account.quotas()) {
      daemon.accounts.back().quotas.push_back({usage.resource(), usage.used(), usage.limit()});
    }
  }
  for (const Response::Client& client : message.clients()) daemon.clients.push_back(Decode(client));
  for (const Response::Worker& worker : message.workers()) {
    daemon.workers.push_back({{worker.devices().begin(), worker.devices().end()},
                              worker.state(),
                              worker.restarts(),
                              worker.pid(),
                              worker.resident_bytes(),
                              worker.last_failure()});
  }
  return daemon;
}

absl::Status AddLocal(const std::string& address, std::vector<DaemonStatus>& daemons) {
  NNHAL_ASSIGN_OR_RETURN(const auto path, proto::SocketPathOf(address));
  NNHAL_ASSIGN_OR_RETURN(UniqueFd socket, proto::ConnectTo(path));
  NNHAL_ASSIGN_OR_RETURN(const auto channel, wire::Channel::OverSocket(std::move(socket)));
  NNHAL_ASSIGN_OR_RETURN(DaemonStatus daemon, Ask(*channel, address));
  daemons.push_back(std::move(daemon));
  return absl::OkStatus();
}

// An address may stand for several daemons. It is enough that one answers.
absl::Status AddRemote(const std::string& address, const TcpSecurity& security,
                       std::vector<DaemonStatus>& daemons) {
  NNHAL_ASSIGN_OR_RETURN(auto targets, wire::ResolveTcpTargets(address));
  NNHAL_ASSIGN_OR_RETURN(const proto::TlsMaterial tls, proto::LoadTlsMaterial(security));
  std::ranges::sort(targets, {}, &wire::TcpTarget::uri);
  const size_t known = daemons.size();
  absl::Status problem;
  for (const wire::TcpTarget& target : targets) {
    absl::StatusOr<DaemonStatus> daemon =
        Ask(*wire::Channel::OverTcp(target, tls), targets.size() > 1 ? target.uri : address);
    problem.Update(daemon.status());
    if (daemon.ok()) daemons.push_back(*std::move(daemon));
  }
  return daemons.size() > known ? absl::OkStatus() : problem;
}

}  // namespace

absl::StatusOr<std::vector<DaemonStatus>> GetDaemonStatus(const ClientOptions& options) {
  NNHAL_RETURN_IF_ERROR(CheckNotForked());
  std::vector<DaemonStatus> daemons;
  for (const std::string& address : NamedTargets(options)) {
    NNHAL_RETURN_IF_ERROR(proto::IsUnixAddress(address)
                              ? AddLocal(address, daemons)
                              : AddRemote(address, TcpSecurityOf(options), daemons),
                          "cannot ask the daemon at ", Quoted(address));
  }
  if (!daemons.empty()) return daemons;

  std::string problems;
  for (const std::string& address : LocalSockets()) {
    const absl::Status added = AddLocal(address, daemons);
    if (added.ok()) continue;
    LogIfAsked(Quoted(address), ": ", added.message());
    problems += Text("; ", Quoted(address), ": ", added.message());
  }
  if (!daemons.empty()) return daemons;
  return absl::UnavailableError(problems.empty()
                                    ? "no daemon is running; start nnhald, or set NNHAL_TARGET"
                                    : "no daemon answers" + problems);
}

}  // namespace nnhal
