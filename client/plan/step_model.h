// Makes a model of its own from part of another.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "client/plan/partition.h"
#include "hal/validation/validated_model.h"

namespace nnhal::plan {

// Where the parts of a step's model came from.
struct StepNumbering {
  int64_t source_subgraph = kMainSubgraph;
  std::vector<int32_t> source_operations;  // Of its main subgraph's operations.

  struct Referenced {
    int64_t source_subgraph = 0;
    int64_t operation_count = 0;
  };
  std::vector<Referenced> referenced;

  // Turns the step's own numbers into the source's. Those that it does not have are dropped.
  void ToSource(CommandDescription& command) const;
  ModelDescription ToSource(ModelDescription description) const;
};

// A model that one device is given.
struct StepModel {
  ValidatedModel model;
  StepNumbering numbering;

  // All of `model`, unchanged.
  static StepModel Whole(const ValidatedModel& model);
};

// `subgraph` stands for that of `source` with this `index`, and may know more shapes. Operands are
// numbered in the order of their first use. Constants are those of `source`: the ones in pools are
// shared, and others are copied. `known` are the extensions of the device that will get it.
absl::StatusOr<StepModel> BuildStepModel(const Model& source, int64_t index,
                                         const Subgraph& subgraph, const StepOutline& outline,
                                         std::span<const Extension> known);

}  // namespace nnhal::plan
