#pragma once

#include <algorithm>
#include <atomic>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "client/transport/connection.h"
#include "hal/base/status.h"

namespace nnhal::remote {

// An object in a daemon, which is lost with that daemon or with the worker that holds it. A buffer
// and its models lie in one worker, so what is learned of one holds for the others. Thread-safe.
class MortalHandle : public OwnedHandle {
 public:
  MortalHandle(std::shared_ptr<Connection> connection, Handle handle,
               std::span<const std::shared_ptr<const MortalHandle>> models = {})
      : OwnedHandle(std::move(connection), handle) {
    for (const auto& model : models) fates_.push_back(model->fates_[0]);
    if (fates_.empty()) fates_.push_back(std::make_shared<std::atomic<bool>>());
  }

  bool IsAlive() const { return connection()->IsAlive() && !IsLostWithWorker(); }

  // Takes the outcome of a call on it. Returns whether that failed only because a worker had ended
  // before, in which case the call had no effect and can be made again on a new object.
  bool LearnFrom(const absl::Status& outcome) const {
    if (outcome.ok() || !connection()->IsAlive()) return false;
    if (ErrorStatusOf(outcome) == ErrorStatus::kDeadObject) *fates_[0] = true;
    // A buffer that was made anew during the call has no role in the old model.
    return IsLostWithWorker() &&
           (ErrorStatusOf(outcome) == ErrorStatus::kDeadObject || absl::IsInvalidArgument(outcome));
  }

 private:
  bool IsLostWithWorker() const {
    if (std::ranges::none_of(fates_, [](const auto& is_lost) { return is_lost->load(); })) {
      return false;
    }
    for (const auto& is_lost : fates_) *is_lost = true;
    return true;
  }

  std::vector<std::shared_ptr<std::atomic<bool>>> fates_;  // One for each model.
};

}  // namespace nnhal::remote
