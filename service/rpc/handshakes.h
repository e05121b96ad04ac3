#pragma once

#include <list>
#include <mutex>
#include <string>
#include <utility>

#include "service/tenancy/accounts.h"

namespace nnhal::service {

// The TLS handshakes in progress. Nobody has vouched for their peers yet, so one account pays for
// all. When it can pay for no more, the address with the most loses its oldest. Thread-safe.
class Handshakes {
 public:
  static constexpr size_t kMostAtOnce = 256;

  explicit Handshakes(Peer payer) : payer_(std::move(payer)) {}

  // `socket` stays open until End. If it has to make room, it is shut down.
  absl::Status Begin(int socket, const std::string& address);
  void End(int socket);

 private:
  struct Charges {
    Charge descriptor;
    Charge thread;
    Charge bytes;
  };
  struct Handshake {
    int socket = -1;
    std::string address;
    Charges charges;
  };

  absl::StatusOr<Charges> Pay() const;
  Charges Evict();

  const Peer payer_;
  std::mutex mutex_;
  std::list<Handshake> pending_;  // Oldest first.
};

}  // namespace nnhal::service
