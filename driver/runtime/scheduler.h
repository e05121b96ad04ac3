// Decides whose work a device does next.
#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <tuple>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "hal/device/options.h"

namespace nnhal::driver {

// What one client, account or rank has had of the device, as a node of the tree that those three
// make. Guarded by its scheduler.
struct Share : std::enable_shared_from_this<Share> {
  // Idle time is not saved up, beyond this much. It exceeds a turn, so that a client that comes
  // back goes first.
  static constexpr std::chrono::nanoseconds kHeadStart = std::chrono::milliseconds(16);

  // A client calls back to back if it is away no longer than this, which leaves time to wake three
  // threads.
  static constexpr std::chrono::nanoseconds kBriefAbsence = std::chrono::microseconds(400);

  Share(std::shared_ptr<Share> its_parent, int its_rank)
      : parent(std::move(its_parent)), rank(its_rank) {}

  // These are called on a client, and count for its account too.
  void AddJob();
  void RemoveJob();
  void MarkChosen();
  void Charge(std::chrono::nanoseconds time);

  // Of this client or its account, the one that competes with the client `other` or its account.
  const Share& Against(const Share& other) const {
    return parent == other.parent ? *this : *parent;
  }

  std::shared_ptr<Share> parent;
  int rank = 0;
  int jobs = 0;
  std::chrono::nanoseconds used{0};
  std::chrono::nanoseconds clock{0};  // The most that a child had used when it was chosen.
  BootClock::time_point last_slice_end;

  // For a SerialScheduler. The second is a moving average, which fades.
  bool came_back_soon = false;
  std::chrono::nanoseconds idling{0};
};

// A job's time on the device. It is one slice, unless `extend` grants more.
struct Turn {
  static bool Never() { return false; }

  int32_t queue = 0;
  bool is_shared = false;  // Other work has come lately, so slices should be short.

  // Whether the job may queue another slice behind the one that it has in flight.
  absl::FunctionRef<bool()> extend = Never;

  // The job adds what the device's own clock says of its slices.
  std::chrono::nanoseconds clocked{0};
};

// Work comes in slices, and before each the scheduler chooses anew: the highest rank, then the
// account and within it the client that have had the least time on the device, then the highest
// priority, and then the oldest. Thread-safe.
class Scheduler {
 public:
  // Takes one turn, on any thread, and says whether it needs another. It leaves nothing in flight.
  using TakeTurn = absl::FunctionRef<absl::StatusOr<bool>(Turn&)>;

  virtual ~Scheduler() = default;

  // The same for all models of one client. Its history lasts as long as someone holds it.
  std::shared_ptr<Share> ShareOf(const Tenant& tenant);

  // Jobs of one account that have the same kind are equal amounts of work. A scheduler may finish
  // one before it begins the next. Neither then ends later than if they had alternated, and they
  // need the memory of one.
  enum class Kind : uint64_t { kUnlikeAnyOther = 0 };

  // Blocks until the last turn has ended, one has failed, or the work is no longer wanted.
  // `waited`, if given, grows by the time that others keep the job from the device. It is up to
  // date during each turn.
  virtual absl::Status Run(Share& client, Priority priority, const ExecuteOptions& options,
                           TakeTurn take_turn, Kind kind = Kind::kUnlikeAnyOther,
                           std::chrono::nanoseconds* waited = nullptr) = 0;

  // How many calls of Run are in progress.
  virtual int64_t load() const = 0;

 private:
  std::mutex shares_mutex_;
  std::map<std::tuple<int, int, uint64_t, uint64_t>, std::weak_ptr<Share>> shares_;
};

// One model's place in a scheduler.
struct Ticket {
  Scheduler& scheduler;
  std::shared_ptr<Share> client;
  Priority priority = Priority::kMedium;
};

}  // namespace nnhal::driver
