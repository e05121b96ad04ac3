#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <utility>

#include "client/transport/pool_loan.h"
#include "hal/validation/model_origin.h"

namespace nnhal::plan {

// The model that a plan was made from. The steps need it again if their daemon has been replaced,
// one after another in the same run, so it is loaded once for all of them. Thread-safe.
class SourceModel {
 public:
  explicit SourceModel(ModelLoader load) : load_(std::move(load)) {}

  // Loads it, and holds it until Drop.
  absl::StatusOr<ValidatedModel> Get() const;

  // For the end of each run. It costs nothing unless the model is held.
  void Drop() const;

 private:
  struct Held {
    ValidatedModel model;
    PoolLoans loans;
  };

  const ModelLoader load_;
  mutable std::mutex mutex_;
  mutable std::unique_ptr<const Held> held_;
  mutable std::atomic<bool> is_held_ = false;
};

}  // namespace nnhal::plan
