#include "service/rpc/handshakes.h"

#include <sys/socket.h>

#include <algorithm>
#include <map>

#include "hal/base/status.h"

namespace nnhal::service {

absl::Status Handshakes::Begin(int socket, const std::string& address) {
  const std::scoped_lock lock(mutex_);
  absl::StatusOr<Charges> charges = pending_.size() < kMostAtOnce ? Pay() : Evict();
  if (!charges.ok()) {
    if (pending_.empty()) return charges.status();
    charges = Evict();
  }
  pending_.push_back({socket, address, *std::move(charges)});
  return absl::OkStatus();
}

void Handshakes::End(int socket) {
  const std::scoped_lock lock(mutex_);
  std::erase_if(pending_, [&](const Handshake& each) { return each.socket == socket; });
}

absl::StatusOr<Handshakes::Charges> Handshakes::Pay() const {
  constexpr int64_t kBytes = 256 << 10;  // OpenSSL takes up to 100 KiB of certificates.
  Charges charges;
  NNHAL_ASSIGN_OR_RETURN(charges.descriptor, payer_.account->all_descriptors.Take());
  NNHAL_ASSIGN_OR_RETURN(charges.thread, payer_.TakeThread());
  NNHAL_ASSIGN_OR_RETURN(charges.bytes, payer_.account->overhead.Take(kBytes));
  return charges;
}

Handshakes::Charges Handshakes::Evict() {
  std::map<std::string_view, int> counts;
  for (const Handshake& each : pending_) ++counts[each.address];
  const auto loser = std::ranges::max_element(
      pending_, {}, [&](const Handshake& each) { return counts[each.address]; });
  shutdown(loser->socket, SHUT_RDWR);
  Charges charges = std::move(loser->charges);
  pending_.erase(loser);
  return charges;
}

}  // namespace nnhal::service
