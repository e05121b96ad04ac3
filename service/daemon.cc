#include "service/daemon.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include <algorithm>
#include <condition_variable>
#include <csignal>
#include <cstdlib>
#include <list>
#include <thread>
#include <utility>

#include "absl/synchronization/mutex.h"
#include "hal/base/byte_size.h"
#include "hal/base/status.h"
#include "proto/unix_socket.h"
#include "service/calls/handlers.h"
#include "service/monitoring/log.h"
#include "service/monitoring/metrics_server.h"
#include "service/monitoring/monitor.h"
#include "service/rpc/connection_router.h"
#include "service/rpc/grpc_log.h"
#include "service/rpc/listener.h"
#include "service/rpc/prompt_close.h"
#include "service/rpc/rpc_server.h"
#include "service/rpc/tcp_listener.h"
#include "service/service_manager.h"
#include "service/tenancy/heap.h"

namespace nnhal::service {
namespace {

using std::chrono::milliseconds;

// On a stop, runs get this long to finish, and then as long again to notice that they are
// cancelled.
constexpr milliseconds kGrace{2000};

int stop_event = -1;

// An event that SIGTERM and SIGINT make readable. Backends have started threads by now, so blocking
// the signals would come too late.
absl::StatusOr<int> CatchStopSignals() {
  stop_event = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
  if (stop_event < 0) return SystemError("cannot create an event");
  struct sigaction action = {};
  action.sa_flags = SA_RESTART;
  action.sa_handler = [](int) {
    const int interrupted_errno = errno;
    eventfd_write(stop_event, 1);
    errno = interrupted_errno;
  };
  sigaction(SIGTERM, &action, nullptr);
  sigaction(SIGINT, &action, nullptr);
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);  // A cache file may pass the limit on file sizes.
  return stop_event;
}

// Each pool keeps a descriptor, and the usual soft limit of 1024 only serves select().
void RaiseDescriptorLimit() {
  rlimit limit = {};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

std::string WithPort(const std::string& address, int port) {
  return Text(address.substr(0, address.rfind(':') + 1), port);
}

// Empty for plain TCP.
absl::StatusOr<std::optional<TlsServer>> TlsFor(const TcpSecurity& security) {
  NNHAL_ASSIGN_OR_RETURN(const proto::TlsMaterial material, proto::LoadTlsMaterial(security));
  if (material.certificate.empty()) return std::nullopt;
  NNHAL_ASSIGN_OR_RETURN(TlsServer server, TlsServer::Create(material));
  return server;
}

absl::Status CheckAddress(const std::string& address, const TcpSecurity& security) {
  if (proto::IsUnixAddress(address)) return proto::SocketPathOf(address).status();
  NNHAL_RETURN_IF_ERROR(proto::SplitAddress(address).status());
  return TlsFor(security).status();
}

class Daemon {
 public:
  Daemon(const DaemonOptions& options, Budget budget, std::vector<std::shared_ptr<Device>> devices)
      : accounts_(options.policy, std::move(budget)),
        leases_(options.lease_idle_timeout),
        cache_key_(options.state_folder),
        handlers_(std::move(devices), leases_, cache_key_, options.disabled_features),
        monitor_(options.version, handlers_.meters(), leases_, accounts_, options.workers) {}

  absl::Status Start(const DaemonOptions& options) {
    NNHAL_ASSIGN_OR_RETURN(const int stop_signal, CatchStopSignals());
    watched_.push_back({stop_signal, POLLIN});
    NNHAL_RETURN_IF_ERROR(CheckOptions(options));
    if (const std::string& address = options.metrics_address; !address.empty()) {
      NNHAL_ASSIGN_OR_RETURN(metrics_, MetricsServer::Start(address, monitor_),
                             "cannot serve metrics on ", Quoted(address));
    }
    NNHAL_ASSIGN_OR_RETURN(servers_.emplace_back(), RpcServer::Start(handlers_, monitor_, calls_,
                                                                     RpcServer::Clients::kLocal));
    router_ = std::make_unique<ConnectionRouter>(calls_, leases_, accounts_);
    std::vector<std::string> bound;
    for (const std::string& address : options.listen) {
      NNHAL_ASSIGN_OR_RETURN(bound.emplace_back(), Listen(address, options), "cannot listen on ",
                             Quoted(address));
    }
    if (!options.inherited_sockets.empty()) {
      lifeline_ = UniqueFd(fcntl(options.inherited_sockets.back(), F_DUPFD_CLOEXEC, 0));
      if (!lifeline_.valid()) return SystemError("cannot use an inherited socket");
      watched_.push_back({lifeline_.get(), POLLRDHUP});
    }
    for (const int socket : options.inherited_sockets) {
      UniqueFd connection(socket);
      const Entrance& entrance = entrances_.emplace_back(Entrance{"", servers_[0].get()});
      NNHAL_RETURN_IF_ERROR(router_->Route(connection, entrance));
    }
    for (const std::string& address : bound) Log(LogLevel::kInfo, "listening on ", Quoted(address));
    if (metrics_ != nullptr) {
      Log(LogLevel::kInfo, "serving metrics on ",
          Quoted(WithPort(options.metrics_address, metrics_->port())));
    }
    if (const int64_t most = accounts_.budget().most_memory;
        options.policy.LargestMemoryQuota() > most) {
      Log(LogLevel::kWarning, "a memory quota is ", SizeText(options.policy.LargestMemoryQuota()),
          ", but the budget has only ", SizeText(most),
          " for one account; a lower --reserve gives more");
    }
    return absl::OkStatus();
  }

  void ServeUntilStopped() {
    const auto stop_count = std::ssize(watched_);
    for (const auto& [socket, entrance] : listening_) watched_.push_back({socket, POLLIN});
    Leftovers* const leftovers = accounts_.leftovers();
    watched_.push_back({leftovers != nullptr ? leftovers->fd() : -1, POLLIN});
    const milliseconds sweep_interval = milliseconds(leases_.idle_timeout()) / 4;
    const auto is_ready = [](const pollfd& watched) { return watched.revents != 0; };
    for (Deadline sweep_at = DeadlineAfter(sweep_interval);;) {
      const timespec left = ToTimespec(TimeUntil(sweep_at));
      if (ppoll(watched_.data(), watched_.size(), &left, nullptr) < 0) continue;
      if (std::any_of(watched_.begin(), watched_.begin() + stop_count, is_ready)) return;
      for (size_t i = 0; i < listening_.size(); ++i) {
        if (is_ready(watched_[stop_count + i])) Accept(listening_[i].first, *listening_[i].second);
      }
      if (leftovers != nullptr && is_ready(watched_.back())) leftovers->Collect();
      if (HasPassed(sweep_at)) {
        leases_.EndIdle(BootClock::now());
        sweep_at = DeadlineAfter(sweep_interval);
      }
    }
  }

  void Stop() {
    Log(LogLevel::kInfo, "stopping");
    listeners_.clear();
    tcp_listeners_.clear();
    router_->StopAdopting();
    const std::jthread watchdog([this](const std::stop_token& stopped) { HurryUp(stopped); });
    const auto end = std::chrono::system_clock::now() + kGrace + kGrace / 2;
    for (const auto& server : servers_) server->Shutdown(end);
    router_ = nullptr;
    leases_.EndAll();
  }

 private:
  // Returns the address with the port that it really has.
  absl::StatusOr<std::string> Listen(const std::string& address, const DaemonOptions& options) {
    Entrance& entrance = entrances_.emplace_back(Entrance{address, servers_[0].get()});
    if (proto::IsUnixAddress(address)) {
      NNHAL_ASSIGN_OR_RETURN(const auto path, proto::SocketPathOf(address));
      NNHAL_ASSIGN_OR_RETURN(auto listener, Listener::Open(path, options.socket_access));
      listening_.emplace_back(listener->fd(), &entrance);
      listeners_.push_back(std::move(listener));
      return address;
    }
    NNHAL_ASSIGN_OR_RETURN(TcpListener listener, TcpListener::Open(address));
    NNHAL_ASSIGN_OR_RETURN(entrance.tls, TlsFor(options.tcp));
    if (tcp_listeners_.empty()) {
      NNHAL_ASSIGN_OR_RETURN(
          servers_.emplace_back(),
          RpcServer::Start(handlers_, monitor_, calls_, RpcServer::Clients::kRemote));
    }
    entrance.server = servers_.back().get();
    entrance.is_tcp = true;
    for (const UniqueFd& socket : listener.sockets)
      listening_.emplace_back(socket.get(), &entrance);
    return WithPort(address, tcp_listeners_.emplace_back(std::move(listener)).port);
  }

  void Accept(int socket, const Entrance& entrance) {
    const int flags = SOCK_CLOEXEC | (entrance.is_tcp ? SOCK_NONBLOCK : 0);
    UniqueFd connection(accept4(socket, nullptr, nullptr, flags));
    if (connection.valid()) {
      const absl::Status routed = router_->Route(connection, entrance);
      if (routed.ok()) return;
      WarnAtMostOnceASecond(routed);
      ClosePromptly(std::move(connection));
    } else if (errno != EAGAIN && errno != ECONNABORTED) {
      WarnAtMostOnceASecond(SystemError("cannot accept a client"));
      std::this_thread::sleep_for(milliseconds(50));  // The listener stays readable.
    }
  }

  void WarnAtMostOnceASecond(const absl::Status& problem) {
    if (warnings_.IsDue()) Log(LogLevel::kWarning, problem.message());
  }

  void HurryUp(const std::stop_token& stopped) {
    std::mutex mutex;
    std::unique_lock lock(mutex);
    const auto stops_in_time = [&] {
      return std::condition_variable_any().wait_for(lock, stopped, kGrace,
                                                    [&] { return stopped.stop_requested(); });
    };
    if (stops_in_time()) return;
    leases_.EndAll();
    if (stops_in_time()) return;
    Log(LogLevel::kWarning, "leaving behind a command that has not finished");
    std::_Exit(EXIT_SUCCESS);
  }

  Accounts accounts_;
  LeaseTable leases_;
  CacheKey cache_key_;
  const Handlers handlers_;
  Monitor monitor_;
  std::unique_ptr<MetricsServer> metrics_;
  OpenCalls calls_;
  std::vector<std::unique_ptr<RpcServer>> servers_;  // For Unix connections, and then for TCP.
  std::list<Entrance> entrances_;
  std::unique_ptr<ConnectionRouter> router_;
  std::vector<std::unique_ptr<Listener>> listeners_;
  std::vector<TcpListener> tcp_listeners_;
  std::vector<std::pair<int, const Entrance*>> listening_;  // Sockets of both kinds.
  UniqueFd lifeline_;
  OnceASecond warnings_;
  std::vector<pollfd> watched_;  // The reasons to stop, then those sockets, and the leftovers.
};

}  // namespace

absl::Status CheckOptions(const DaemonOptions& options) {
  for (const std::string& address : options.listen) {
    NNHAL_RETURN_IF_ERROR(CheckAddress(address, options.tcp), "cannot listen on ", Quoted(address));
  }
  if (const std::string& address = options.metrics_address; !address.empty()) {
    NNHAL_RETURN_IF_ERROR(MetricsServer::CheckAddress(address), "cannot serve metrics on ",
                          Quoted(address));
  }
  NNHAL_RETURN_IF_ERROR(FindGroup(options.socket_access).status());
  return options.policy.CheckSockets(options.listen);
}

int RunDaemon(const DaemonOptions& options, std::vector<std::shared_ptr<Device>> devices) {
  RaiseDescriptorLimit();
  const Capacity capacity = Capacity::OfThisProcess();
  BudgetSettings settings = options.budget;
  settings.has_one_client = options.listen.empty();
  Budget budget(settings, capacity);
  ConfigureHeap(budget.memory.limit(), capacity.stack_bytes);
  CaptureGrpcLog();
  // Debian builds Abseil with this check on, and gRPC pays for it at every lock.
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
  Daemon daemon(options, std::move(budget), std::move(devices));
  if (const absl::Status started = daemon.Start(options); !started.ok()) {
    Log(LogLevel::kError, started.message());
    return EXIT_FAILURE;
  }
  // A private daemon inherits the environment of its client, which may be a service itself.
  const bool is_service = options.inherited_sockets.empty();
  if (is_service) NotifyServiceManager("READY=1");
  daemon.ServeUntilStopped();
  if (is_service) NotifyServiceManager("STOPPING=1");
  daemon.Stop();
  return EXIT_SUCCESS;
}

}  // namespace nnhal::service
