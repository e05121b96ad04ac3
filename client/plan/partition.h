// Groups placed operations into steps.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "client/plan/bundles.h"
#include "client/plan/candidate.h"
#include "hal/model.h"

namespace nnhal::plan {

// Operations that one device runs in one call, or one that is interpreted. All indexes are those of
// the source subgraph.
struct StepOutline {
  Place place = kNowhere;
  std::vector<int32_t> operations;

  // The subgraph's inputs, then temporaries, then its outputs, each in the order of first use.
  std::vector<int32_t> inputs;

  // The subgraph's outputs in the order written, then by index the temporaries that others read.
  std::vector<int32_t> outputs;
};

// Operations wait in a queue for their place until their inputs are written. The first queue that
// holds any is drained into a step: that of the interpreted ones, and then those of the devices
// from last to first. Those placed kWithReaders are in no step. A bundle, all of which has one
// place, joins its queue at once. Takes linear time, but for one sort.
std::vector<StepOutline> FormSteps(const Subgraph& subgraph, std::span<const Place> places,
                                   int device_count, const Bundles& bundles = {});

}  // namespace nnhal::plan
