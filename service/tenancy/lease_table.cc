#include "service/tenancy/lease_table.h"

#include <algorithm>
#include <vector>

#include "absl/strings/escaping.h"
#include "hal/base/status.h"
#include "service/cache/cache_key.h"
#include "service/monitoring/log.h"
#include "service/tenancy/heap.h"

namespace nnhal::service {

absl::StatusOr<std::string> LeaseTable::Open(const Peer& peer) {
  NNHAL_ASSIGN_OR_RETURN(Charge count, peer.Take(Resource::kLeases));
  NNHAL_ASSIGN_OR_RETURN(const std::string secret, RandomBytes(16));
  std::string id = absl::BytesToHexString(secret);
  auto entry = std::make_shared<Entry>(peer, std::move(count));
  LogLine(LogLevel::kDebug, "client arrived",
          {{"client", entry->lease.id()},
           {"peer", peer.name},
           {"pid", peer.pid},
           {"program", peer.program}});
  const std::scoped_lock lock(mutex_);
  entries_.emplace(id, std::move(entry));
  return id;
}

absl::Status LeaseTable::Close(const std::string& id, const Peer& peer) {
  NNHAL_ASSIGN_OR_RETURN(const std::shared_ptr<Lease> lease, Use(id, peer));
  lease->End();
  TrimHeapSoon();
  const std::scoped_lock lock(mutex_);
  entries_.erase(id);
  return absl::OkStatus();
}

absl::StatusOr<std::shared_ptr<Lease>> LeaseTable::Use(const std::string& id, const Peer& peer) {
  std::unique_lock lock(mutex_);
  const auto found = entries_.find(id);
  if (found == entries_.end() || found->second->lease.owner() != peer) {
    return absl::NotFoundError("there is no such lease: it has ended, or was never opened");
  }
  const std::shared_ptr<Entry> entry = found->second;
  ++entry->users;
  lock.unlock();
  return std::shared_ptr<Lease>(&entry->lease, [this, entry](Lease*) {
    const std::scoped_lock relock(mutex_);
    --entry->users;
    entry->idle_since = BootClock::now();
  });
}

std::vector<std::shared_ptr<const Lease>> LeaseTable::All() const {
  std::vector<std::shared_ptr<const Lease>> all;
  {
    const std::scoped_lock lock(mutex_);
    all.reserve(entries_.size());
    for (const auto& [id, entry] : entries_) all.emplace_back(entry, &entry->lease);
  }
  std::ranges::sort(all, {}, &Lease::id);
  return all;
}

void LeaseTable::EndIdle(Deadline now) {
  EndIf([&](const Entry& entry) {
    return entry.users == 0 && now - entry.idle_since >= idle_timeout_;
  });
}

void LeaseTable::EndAll() {
  EndIf([](const Entry&) { return true; });
}

template <typename Predicate>
void LeaseTable::EndIf(const Predicate& predicate) {
  std::vector<std::shared_ptr<Entry>> ended;
  {
    const std::scoped_lock lock(mutex_);
    std::erase_if(entries_, [&](const auto& entry) {
      if (!predicate(*entry.second)) return false;
      ended.push_back(entry.second);
      return true;
    });
  }
  for (const std::shared_ptr<Entry>& entry : ended) entry->lease.End();
}

}  // namespace nnhal::service
