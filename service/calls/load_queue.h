#pragma once

#include <cstdint>
#include <list>
#include <map>
#include <mutex>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "hal/device/options.h"
#include "service/tenancy/accounts.h"

namespace nnhal::service {

// Decides when loads compute, which are prepares and support queries. Each runs on the thread that
// brought it, and is set aside or abandoned at its checkpoints. Thread-safe.
//
// A load first waits for a place in its account's `prepares` quota. Then it takes turns on one of a
// few lanes, so that however many there are, a CPU is left for runs. Accounts get turns in
// rotation, and within one the load that has had the fewest goes first.
class LoadQueue {
 public:
  LoadQueue();
  explicit LoadQueue(int lanes) : lanes_(lanes) {}

  // Returns what `work` does, or else why `options` no longer want it.
  absl::Status Run(const Peer& peer, const PrepareOptions& options,
                   absl::FunctionRef<absl::Status()> work);

  // How many loads wait for a place in their quota.
  int64_t unplaced_count() const;

 private:
  struct Load;
  struct Lane {
    const Load* holder = nullptr;
    Deadline taken_back;  // From a holder that is blocked, perhaps by a load that waits for it.
  };

  absl::Status AwaitPlace(Load& load);
  absl::Status AwaitTurn(Load& load);
  void Leave(Load& load);

  // The caller of these holds the lock.
  void StepAside(Load& load);
  void FreeLaneOf(const Load& load);
  void GivePlaces();
  void GiveTurns();

  mutable std::mutex mutex_;
  std::vector<Lane> lanes_;
  std::list<Load*> unplaced_;  // Both in the order of their arrival.
  std::list<Load*> ready_;
  uint64_t turn_count_ = 0;
  std::map<uint64_t, uint64_t> last_turns_;  // By account, since the queue was last empty.
};

}  // namespace nnhal::service
