// RNN, UNIDIRECTIONAL_SEQUENCE_RNN, BIDIRECTIONAL_SEQUENCE_RNN and SVDF.
#pragma once

#include <cstdint>
#include <vector>

#include "hal/operations/specialized/recurrence.h"

namespace nnhal {

struct RnnCell {
  Pass pass;
  Slot input_weights = kAbsent;      // [units, input size].
  Slot aux_weights = kAbsent;        // [units, aux size].
  Slot recurrent_weights = kAbsent;  // [units, units].
  Slot bias = kAbsent;
};

struct RnnParameters {
  std::vector<RnnCell> cells;  // Two if bidirectional.
};

// Each unit sums `rank` adjacent filters. The state is [batches, filters, memory_size], oldest
// first. Its last place stands for the step to come: it is not read, and is written as 0.
struct SvdfParameters {
  enum Input { kInput, kFeatureWeights, kTimeWeights, kBias, kState };
  enum Output { kNextState, kOutput };

  int64_t batches = 0;
  int64_t input_size = 0;
  int64_t units = 0;
  int64_t rank = 1;
  int64_t memory_size = 1;
  CellActivation activation = CellActivation::kNone;
};

}  // namespace nnhal
