// Adds the state of one Instance to the request of each run, and takes over what the run leaves.
#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "client/state.h"
#include "client/transport/state/state_store.h"
#include "hal/device.h"

namespace nnhal {

// Thread-safe. It takes links and values on trust.
class StateKeeper {
 public:
  // Adds `model`, which `device` has prepared, to those that work on `store`.
  static absl::StatusOr<std::shared_ptr<StateKeeper>> Create(
      std::shared_ptr<StateStore> store, std::shared_ptr<const PreparedModel> model,
      std::shared_ptr<Device> device, std::vector<StateLink> links);

  const std::shared_ptr<StateStore>& store() const { return store_; }
  const PreparedModel& model() const { return *model_; }
  const std::vector<StateLink>& links() const { return member_->links; }
  int64_t copied_bytes() const { return copied_bytes_; }

  // The model's, without the state. It is what Run's requests are for.
  ModelInterface CallersInterface() const;

  absl::StatusOr<ExecutionResult> Run(const ValidatedRequest& request, ExecuteOptions options);

  absl::Status Reset();

  // Both by link.
  absl::StatusOr<std::vector<Array>> Get();
  absl::Status Set(const std::map<size_t, Array>& values);

 private:
  StateKeeper(std::shared_ptr<StateStore> store, std::shared_ptr<const PreparedModel> model,
              std::shared_ptr<const StateStore::Member> member, std::vector<size_t> variables);

  bool Writes(size_t index) const { return links()[index].output != StateLink::kNoOutput; }
  const InterfaceOperand& InputOf(size_t index) const;
  const InterfaceOperand& OutputOf(size_t index) const;
  absl::Status CheckUsable(size_t index, bool needs_value) const;
  absl::Status CheckShape(size_t index, const Dimensions& shape) const;

  absl::StatusOr<ExecutionResult> RunOnce(const ValidatedRequest& request, bool may_spill,
                                          const ExecuteOptions& options);
  absl::StatusOr<ValidatedRequest> WithState(const Request& request) const;
  absl::Status MakeRoom(const ExecutionResult& result);
  absl::Status Advance(const ExecutionResult& result);
  bool CallersOutputsFit(const ExecutionResult& result) const;
  ExecutionResult CallersPart(ExecutionResult result, bool may_spill) const;
  void Lose(const absl::Status& cause);

  const std::shared_ptr<StateStore> store_;
  const std::shared_ptr<const PreparedModel> model_;
  const std::shared_ptr<const StateStore::Member> member_;
  const std::vector<size_t> variables_;       // The store's, by link.
  const std::vector<size_t> callers_inputs_;  // Where each is among the model's.
  const std::vector<size_t> callers_outputs_;
  std::atomic<int64_t> copied_bytes_ = 0;

  // The store's lock guards the rest.
  std::unique_ptr<Burst> burst_;
  uint64_t last_request_ = 0;
  std::optional<ValidatedRequest> whole_;  // That one with the state,
  uint64_t whole_version_ = 0;             // at this version of the store.
};

}  // namespace nnhal
