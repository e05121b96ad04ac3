#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "hal/backend.h"
#include "hal/limits.h"

namespace nnhal::driver {

// Computes graphs of constants at prepare, within one model's budget of memory and work.
class ConstantFolder {
 public:
  explicit ConstantFolder(Backend& backend) : backend_(backend) {}

  // The outputs of a graph that has no inputs, as constants. Nothing if the budget is spent or the
  // graph fails: it is then left for the run, which reports any error in its proper place.
  std::optional<std::vector<Tensor>> Fold(const Graph& graph);

 private:
  absl::StatusOr<std::vector<Tensor>> Evaluate(const Graph& graph);

  Backend& backend_;
  int64_t bytes_left_ = kMaxFoldedBytes;
  double work_left_ = kMaxFoldedWork;
};

}  // namespace nnhal::driver
