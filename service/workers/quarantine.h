#pragma once

#include <cstdint>
#include <mutex>
#include <unordered_map>

#include "absl/status/status.h"
#include "hal/base/deadline.h"
#include "hal/model.h"
#include "service/workers/back_off.h"

namespace nnhal::workers {

// The same for each load of one model by one account. Weights do not enter it.
uint64_t FingerprintOf(const Model& model, uint64_t account);

// Keeps a model that ends its worker time after time away from it, so that the device stays up for
// the others. The blame for an end is divided among the calls that were in progress. A model is
// barred once it has had all of it twice, with no good run in between. Thread-safe.
class Quarantine {
 public:
  static constexpr std::chrono::seconds kFirstTerm{10};
  static constexpr std::chrono::minutes kLongestTerm{10};

  // Returns whether the model is now barred.
  bool Blame(uint64_t model, int64_t calls_in_progress, BootClock::time_point now);
  void Acquit(uint64_t model);

  // Unavailable while it is barred. After that it has one more try.
  absl::Status Admit(uint64_t model, BootClock::time_point now) const;

 private:
  struct Record {
    double blame = 0;
    BackOff terms{kFirstTerm, kLongestTerm};
    BootClock::time_point barred_until;
    BootClock::time_point last_blamed;
  };

  mutable std::mutex mutex_;
  std::unordered_map<uint64_t, Record> records_;
};

}  // namespace nnhal::workers
