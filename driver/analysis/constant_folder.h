#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "hal/backend.h"
#include "hal/base/quota.h"
#include "hal/limits.h"

namespace nnhal::driver {

// Computes graphs of constants at prepare, within one model's budget of memory and work. Its
// methods pass checkpoints.
class ConstantFolder {
 public:
  using Values = std::vector<std::shared_ptr<const std::byte>>;

  ConstantFolder(Backend& backend, Quota memory) : backend_(backend), memory_(std::move(memory)) {}

  // The bytes of each output of a graph that has no inputs. Nothing if the budget is spent or the
  // graph fails: it is then left for the run, which reports any error in its proper place.
  // `saved`, if given, holds the outputs end to end. If it is empty, it is filled.
  std::optional<Values> Fold(const Graph& graph, std::vector<std::byte>* saved);

  // The same outside the budget, for what runs must not be left to do. Only the quota limits it.
  absl::StatusOr<Values> FoldAtAnyCost(const Graph& graph) {
    return Materialize(graph, graph.tensors[graph.outputs[0]].byte_size(), nullptr);
  }

 private:
  absl::StatusOr<Values> Materialize(const Graph& graph, int64_t bytes,
                                     std::vector<std::byte>* saved);

  Backend& backend_;
  const Quota memory_;
  int64_t bytes_left_ = kMaxFoldedBytes;
  double work_left_ = kMaxFoldedWork;
};

}  // namespace nnhal::driver
