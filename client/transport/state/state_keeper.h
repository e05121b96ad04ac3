// Holds the state of one Instance, and adds it to the request of each run.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "client/state.h"
#include "client/transport/state/state_pool.h"
#include "hal/device.h"

namespace nnhal {

// For messages: state 3 "cache".
std::string StateLabel(size_t index, const StateLink& link);

// Thread-safe. It takes links and values on trust.
class StateKeeper {
 public:
  // Each link has a buffer on the device, or null if it stays in the client. Reset comes first.
  StateKeeper(std::shared_ptr<const PreparedModel> model, std::vector<StateLink> links,
              std::span<const std::shared_ptr<DriverBuffer>> buffers);

  const PreparedModel& model() const { return *model_; }
  const std::vector<StateLink>& links() const { return links_; }
  int64_t copied_bytes() const { return copied_bytes_; }

  // The model's, without the state. It is what Run's requests are for.
  ModelInterface CallersInterface() const;

  absl::StatusOr<ExecutionResult> Run(const ValidatedRequest& request, ExecuteOptions options);

  absl::Status Reset();
  absl::StatusOr<std::vector<Array>> Get();

  // By link. Null leaves one as it is, and an array with no bytes is all zeros.
  absl::Status Set(std::span<const Array* const> values);

 private:
  struct Variable {
    std::shared_ptr<DriverBuffer> buffer;
    size_t slot = 0;  // In the pool, if it has no buffer.
    Dimensions shape;
    bool is_lost = false;
  };

  const InterfaceOperand& InputOf(size_t index) const;
  const InterfaceOperand& OutputOf(size_t index) const;
  std::vector<StatePool::Entry> PoolEntries() const;
  absl::Status StoreInPool(std::span<const StatePool::Entry> entries);

  absl::StatusOr<ExecutionResult> RunOnce(const ValidatedRequest& request, bool may_spill,
                                          const ExecuteOptions& options);
  absl::StatusOr<ValidatedRequest> WithState(const Request& request) const;
  absl::Status MakeRoom(const ExecutionResult& result);
  absl::Status Advance(const ExecutionResult& result);
  bool CallersOutputsFit(const ExecutionResult& result) const;
  ExecutionResult CallersPart(ExecutionResult result, bool may_spill) const;

  void Lose(const absl::Status& cause);
  absl::Status CheckNotLost() const;

  const std::shared_ptr<const PreparedModel> model_;
  const std::vector<StateLink> links_;
  const std::vector<size_t> callers_inputs_;  // Where each is among the model's.
  const std::vector<size_t> callers_outputs_;
  std::atomic<int64_t> copied_bytes_ = 0;

  std::mutex mutex_;
  std::vector<Variable> variables_;  // By link.
  StatePool pool_;
  size_t slot_count_ = 0;
  std::string loss_;  // Why variables are lost.
  std::unique_ptr<Burst> burst_;
  uint64_t last_request_ = 0;
  std::optional<ValidatedRequest> whole_;  // That one with the state, until either changes.
};

}  // namespace nnhal
