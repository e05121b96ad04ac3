// Fences say that a piece of work has ended, and whether it succeeded.
//
// A fence needs no descriptor until it is exported. Then it is a pipe that is polled and never
// read: a byte means success, and a bare hang-up means an error, or the death of the signaller.
#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <stop_token>

#include "absl/status/statusor.h"
#include "hal/base/deadline.h"
#include "hal/base/fork.h"
#include "hal/base/unique_fd.h"

namespace nnhal {

// The waiting side. Safe to use from many threads at once.
class SyncFence {
 public:
  virtual ~SyncFence() = default;

  // The outcome, or nothing while the work is pending.
  virtual std::optional<absl::Status> Poll() const = 0;

  // Blocks until there is an outcome.
  virtual absl::Status Wait() const = 0;

  // A descriptor for poll(), or for ImportFence in any process. It may outlive this object.
  virtual absl::StatusOr<UniqueFd> Export() const = 0;
};

// The signalling side. Destroying it unsignalled puts its descriptors in error.
class Fence final : public SyncFence {
 public:
  // Only the first call counts. The fence may be destroyed as soon as Wait returns.
  void Signal(absl::Status outcome);

  std::optional<absl::Status> Poll() const override;
  absl::Status Wait() const override;
  absl::StatusOr<UniqueFd> Export() const override;

 private:
  void SettlePipe() const;

  const ForkDetector process_;
  mutable std::mutex mutex_;
  mutable std::condition_variable signalled_;
  std::optional<absl::Status> outcome_;
  mutable UniqueFd read_end_;
  mutable std::optional<ParentOnlyFd> write_end_;
};

// Takes an exported fence, or a kernel sync file. Any other descriptor is InvalidArgument.
absl::StatusOr<std::shared_ptr<const SyncFence>> ImportFence(UniqueFd fd);

// Waits on descriptors from Export. Returns as soon as all have signalled or one is in error, or
// with DeadlineExceeded or Cancelled.
absl::Status WaitForAll(std::span<const UniqueFd> fences, Deadline deadline,
                        const std::stop_token& cancellation);

}  // namespace nnhal
