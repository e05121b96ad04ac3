// How a model is to be prepared and run.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "hal/base/deadline.h"
#include "hal/base/quota.h"
#include "hal/limits.h"
#include "hal/model/extension.h"

namespace nnhal {

class SyncFence;

enum class Preference : int32_t { kLowPower = 0, kFastSingleAnswer = 1, kSustainedSpeed = 2 };
enum class Priority : int32_t { kLow = 0, kMedium = 1, kHigh = 2 };

inline constexpr size_t kCacheTokenBytes = 32;

// Files of the client's in which a daemon keeps a compiled model. The descriptors are borrowed for
// one call. DeviceInfo says how many of each kind are needed.
struct CacheFiles {
  std::vector<int> model;
  std::vector<int> data;
  std::string token;  // kCacheTokenBytes that differ between models.

  // The caller always brings the model. So the files keep only the work that compiling took, and
  // stay empty if that was little.
  bool work_only = false;
};

// Results of compiling that are worth keeping, by what they belong to.
using SavedWork = std::map<std::string, std::vector<std::byte>>;

// Whom a device works for. The daemon says so, and never the client.
struct Tenant {
  int rank = 0;          // A higher one always goes first.
  uint64_t account = 0;  // The accounts of one rank get equal time on a device,
  uint64_t client = 0;   // and the clients of one account equal parts of that.
  Quota memory;          // In bytes.
};

struct PrepareOptions {
  Preference preference = Preference::kFastSingleAnswer;
  Priority priority = Priority::kMedium;  // Relative to the same client's other models.
  Deadline deadline = kNoDeadline;
  Hints hints;
  std::stop_token cancellation;

  // Loads the model from these files if they hold it, and otherwise saves it there.
  std::optional<CacheFiles> cache;

  // What `nnhal status` calls the model. By default that is its file, if it has one.
  std::string name;

  // These two pass from the daemon to the driver, and do not cross a connection. The driver takes
  // what it finds in `saved_work` on trust, and adds what is missing.
  Tenant tenant;
  SavedWork* saved_work = nullptr;
};

struct ExecuteOptions {
  bool measure_timing = false;
  Deadline deadline = kNoDeadline;
  std::chrono::nanoseconds loop_timeout = kDefaultLoopTimeout;  // For each WHILE.
  std::stop_token cancellation;                                 // Ends the run early.
  Hints hints;
  bool profile = false;  // Times each command, which makes the run slower.

  // Asks for outputs that have too little room to come back in ExecutionResult::spills, so that the
  // model need not run again.
  bool spill_outputs = false;
};

struct FenceOptions {
  std::vector<std::shared_ptr<const SyncFence>> wait_for;

  // A second deadline, counted from when the last of them signals.
  std::optional<std::chrono::nanoseconds> duration;

  // Kept while this process works on the run, and let go before its fence signals.
  std::shared_ptr<const void> held;
};

absl::Status ValidateOptions(const PrepareOptions& options);
absl::Status ValidateOptions(const ExecuteOptions& options);
absl::Status ValidateOptions(const FenceOptions& options);

// Ok unless the work has been cancelled, or its deadline has passed.
template <typename Options>
absl::Status CheckStillWanted(const Options& options) {
  if (options.cancellation.stop_requested()) return absl::CancelledError("it was cancelled");
  if (HasPassed(options.deadline)) return absl::DeadlineExceededError("the deadline has passed");
  return absl::OkStatus();
}

}  // namespace nnhal
