#include "service/lease_table.h"

#include <sys/random.h>

#include <vector>

#include "absl/strings/escaping.h"
#include "hal/limits.h"
#include "hal/status.h"

namespace nnhal::service {
namespace {

absl::StatusOr<std::string> RandomId() {
  char bytes[16];
  if (TEMP_FAILURE_RETRY(getrandom(bytes, sizeof(bytes), 0)) != sizeof(bytes)) {
    return SystemError("cannot draw a lease id");
  }
  return absl::BytesToHexString({bytes, sizeof(bytes)});
}

}  // namespace

absl::StatusOr<std::string> LeaseTable::Open(uid_t user) {
  NNHAL_ASSIGN_OR_RETURN(std::string id, RandomId());
  const std::scoped_lock lock(mutex_);
  if (count_by_user_[user] >= kMaxLeasesPerUser) {
    return absl::ResourceExhaustedError(
        Text("user ", user, " holds the limit of ", kMaxLeasesPerUser, " leases"));
  }
  ++count_by_user_[user];
  entries_.emplace(id, std::make_shared<Entry>(user));
  return id;
}

absl::Status LeaseTable::Close(const std::string& id, uid_t user) {
  NNHAL_ASSIGN_OR_RETURN(const std::shared_ptr<Lease> lease, Use(id, user));
  lease->End();
  const std::scoped_lock lock(mutex_);
  Forget(id);
  return absl::OkStatus();
}

absl::StatusOr<std::shared_ptr<Lease>> LeaseTable::Use(const std::string& id, uid_t user) {
  std::unique_lock lock(mutex_);
  const auto found = entries_.find(id);
  if (found == entries_.end() || found->second->lease.user() != user) {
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
    for (auto next = entries_.begin(); next != entries_.end();) {
      const auto& [id, entry] = *next++;
      if (predicate(*entry)) ended.push_back(Forget(id));
    }
  }
  for (const std::shared_ptr<Entry>& entry : ended) entry->lease.End();
}

// The caller holds the lock.
std::shared_ptr<LeaseTable::Entry> LeaseTable::Forget(const std::string& id) {
  const auto node = entries_.extract(id);
  if (!node) return nullptr;
  const uid_t user = node.mapped()->lease.user();
  if (--count_by_user_[user] == 0) count_by_user_.erase(user);
  return node.mapped();
}

}  // namespace nnhal::service
