#include "client/transport/discovery/shared_client.h"

#include <cstdlib>
#include <map>
#include <mutex>
#include <utility>

#include "client/transport/fork_guard.h"
#include "hal/base/patience.h"
#include "hal/base/status.h"

namespace nnhal {
namespace {

struct Clients {
  std::timed_mutex mutex;
  std::map<std::vector<std::string>, std::weak_ptr<const Client>> by_request;
};

// All that decides which daemons a client finds.
std::vector<std::string> KeyOf(std::vector<std::string> targets, int private_daemon_threads) {
  for (const char* name : {"NNHAL_TARGET", "NNHAL_DAEMON", "XDG_RUNTIME_DIR", "NNHAL_TLS_CERT"}) {
    const char* value = std::getenv(name);
    targets.emplace_back(value != nullptr ? value : "");
  }
  targets.push_back(std::to_string(private_daemon_threads));
  return targets;
}

}  // namespace

absl::StatusOr<std::shared_ptr<const Client>> SharedClient(const std::vector<std::string>& targets,
                                                           int private_daemon_threads) {
  NNHAL_RETURN_IF_ERROR(CheckNotForked());
  static auto* const clients = new Clients;
  NNHAL_ASSIGN_OR_RETURN(const auto lock, Patience::Lock(clients->mutex));
  std::erase_if(clients->by_request, [](const auto& entry) { return entry.second.expired(); });
  std::weak_ptr<const Client>& known = clients->by_request[KeyOf(targets, private_daemon_threads)];
  if (std::shared_ptr<const Client> alive = known.lock()) return alive;
  NNHAL_ASSIGN_OR_RETURN(
      Client connected,
      Client::Connect({.targets = targets, .private_daemon_threads = private_daemon_threads}));
  auto client = std::make_shared<const Client>(std::move(connected));
  known = client;
  return client;
}

}  // namespace nnhal
