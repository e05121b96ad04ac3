#include "client/plan/source_model.h"

#include "hal/base/status.h"

namespace nnhal::plan {

absl::StatusOr<ValidatedModel> SourceModel::Get() const {
  const std::scoped_lock lock(mutex_);
  if (held_ == nullptr) {
    NNHAL_ASSIGN_OR_RETURN(const ValidatedModel model, load_());
    held_ = std::make_unique<const Held>(Held{model, LendPools(*model)});
    is_held_ = true;
  }
  return held_->model;
}

void SourceModel::Drop() const {
  if (!is_held_) return;
  const std::scoped_lock lock(mutex_);
  held_ = nullptr;
  is_held_ = false;
}

}  // namespace nnhal::plan
