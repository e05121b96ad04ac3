#pragma once

#include <sys/types.h>

#include <mutex>
#include <optional>
#include <string>
#include <unordered_map>

#include "service/tenancy/accounts.h"

namespace nnhal::service {

// Who is on each Unix connection that was passed to gRPC. gRPC names one after its descriptor, and
// does not say when it closes it. Thread-safe.
class AdoptedConnections {
 public:
  // `charge` lasts until the connection is found closed.
  void Add(int socket, Peer peer, Charge charge);

  // By gRPC's name for it.
  std::optional<Peer> Find(const std::string& name) const;

  void ForgetClosed();

 private:
  struct Entry {
    int socket = -1;
    ino_t inode = 0;
    Peer peer;
    Charge charge;
  };

  mutable std::mutex mutex_;
  std::unordered_map<std::string, Entry> entries_;
};

}  // namespace nnhal::service
