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
#include <thread>
#include <utility>

#include "hal/status.h"
#include "proto/unix_socket.h"
#include "service/connection_router.h"
#include "service/handlers.h"
#include "service/listener.h"
#include "service/log.h"
#include "service/rpc_server.h"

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
  return stop_event;
}

// Each pool keeps a descriptor, and the usual soft limit of 1024 only serves select().
void RaiseDescriptorLimit() {
  rlimit limit = {};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

class Daemon {
 public:
  Daemon(const DaemonOptions& options, std::vector<std::shared_ptr<Device>> devices)
      : leases_(options.lease_idle_timeout), handlers_(std::move(devices), leases_) {}

  absl::Status Start(const DaemonOptions& options) {
    NNHAL_ASSIGN_OR_RETURN(const int stop_signal, CatchStopSignals());
    watched_.push_back({stop_signal, POLLIN});
    for (const std::string& address : options.listen) {
      NNHAL_ASSIGN_OR_RETURN(const auto path, proto::SocketPathOf(address));
      NNHAL_ASSIGN_OR_RETURN(listeners_.emplace_back(), Listener::Open(path), "cannot listen on ",
                             Quoted(address));
    }
    NNHAL_ASSIGN_OR_RETURN(rpc_, RpcServer::Start(handlers_));
    router_ = std::make_unique<ConnectionRouter>(*rpc_, leases_);
    if (!options.inherited_sockets.empty()) {
      lifeline_ = UniqueFd(fcntl(options.inherited_sockets.back(), F_DUPFD_CLOEXEC, 0));
      if (!lifeline_.valid()) return SystemError("cannot use an inherited socket");
      watched_.push_back({lifeline_.get(), POLLRDHUP});
    }
    for (const int socket : options.inherited_sockets) {
      NNHAL_RETURN_IF_ERROR(router_->Route(UniqueFd(socket)));
    }
    for (const std::string& address : options.listen) {
      Log(LogLevel::kInfo, "listening on ", Quoted(address));
    }
    return absl::OkStatus();
  }

  void ServeUntilStopped() {
    const auto stop_count = std::ssize(watched_);
    for (const auto& listener : listeners_) watched_.push_back({listener->fd(), POLLIN});
    const milliseconds sweep_interval = milliseconds(leases_.idle_timeout()) / 4;
    const auto is_ready = [](const pollfd& watched) { return watched.revents != 0; };
    while (true) {
      if (poll(watched_.data(), watched_.size(), static_cast<int>(sweep_interval.count())) < 0) {
        continue;
      }
      if (std::any_of(watched_.begin(), watched_.begin() + stop_count, is_ready)) return;
      for (const pollfd& watched : watched_) {
        if (is_ready(watched)) Accept(watched.fd);
      }
      leases_.EndIdle(BootClock::now());
    }
  }

  void Stop() {
    Log(LogLevel::kInfo, "stopping");
    listeners_.clear();
    router_->StopAdopting();
    const std::jthread watchdog([this](const std::stop_token& stopped) { HurryUp(stopped); });
    rpc_->Shutdown(kGrace + kGrace / 2);
    router_ = nullptr;
  }

 private:
  void Accept(int listener) {
    UniqueFd connection(accept4(listener, nullptr, nullptr, SOCK_CLOEXEC));
    if (!connection.valid() && (errno == EAGAIN || errno == ECONNABORTED)) return;
    const absl::Status routed = connection.valid() ? router_->Route(std::move(connection))
                                                   : SystemError("cannot accept a client");
    if (routed.ok()) return;
    Log(LogLevel::kWarning, routed.message());
    // Out of descriptors, the listener stays readable. The pause also keeps the log short.
    std::this_thread::sleep_for(milliseconds(50));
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

  LeaseTable leases_;
  const Handlers handlers_;
  std::unique_ptr<RpcServer> rpc_;
  std::unique_ptr<ConnectionRouter> router_;
  std::vector<std::unique_ptr<Listener>> listeners_;
  UniqueFd lifeline_;
  std::vector<pollfd> watched_;  // First the reasons to stop, and then the listeners.
};

}  // namespace

int RunDaemon(const DaemonOptions& options, std::vector<std::shared_ptr<Device>> devices) {
  RaiseDescriptorLimit();
  Daemon daemon(options, std::move(devices));
  if (const absl::Status started = daemon.Start(options); !started.ok()) {
    Log(LogLevel::kError, started.message());
    return EXIT_FAILURE;
  }
  daemon.ServeUntilStopped();
  daemon.Stop();
  return EXIT_SUCCESS;
}

}  // namespace nnhal::service
