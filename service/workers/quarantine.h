#pragma once

#include <cstdint>
#include <mutex>
#include <string>
#include <unordered_map>

#include "absl/status/status.h"
#include "hal/base/deadline.h"
#include "hal/device/options.h"
#include "hal/model.h"
#include "service/workers/back_off.h"

namespace nnhal::workers {

// One client's model, by what stays the same when it is loaded again. Large weights do not enter
// it.
struct Suspect {
  static Suspect Of(const Model& model, const PrepareOptions& options);

  uint64_t for_client = 0;
  uint64_t for_account = 0;  // A client that keeps dying with its model comes back as another.
  std::string name;          // For the log.
};

// Keeps a model that ends its worker time after time away from it, so that the device stays up for
// the others. The blame for an end is divided among the calls that were in progress, and a good run
// clears it. A model is barred for its client after two whole ends, and for its account after four.
// Thread-safe.
class Quarantine {
 public:
  static constexpr std::chrono::seconds kFirstTerm{10};
  static constexpr std::chrono::minutes kLongestTerm{10};

  // Returns whether the model is now barred.
  bool Blame(const Suspect& model, int64_t calls_in_progress, BootClock::time_point now);
  void Acquit(const Suspect& model);

  // Unavailable while it is barred. After that it has one more try.
  absl::Status Admit(const Suspect& model, BootClock::time_point now) const;

 private:
  struct Record {
    double blame = 0;
    BackOff terms{kFirstTerm, kLongestTerm};
    BootClock::time_point barred_until;
    BootClock::time_point last_blamed;
  };

  bool Blame(uint64_t key, double blame, double most, BootClock::time_point now);

  mutable std::mutex mutex_;
  std::unordered_map<uint64_t, Record> records_;
};

}  // namespace nnhal::workers
