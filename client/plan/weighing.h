// Weighs the work of each step against the cost of getting to it and back.
#pragma once

#include <vector>

#include "client/plan/partition.h"

namespace nnhal::plan {

// What one subgraph's operations cost, in seconds.
struct Costs {
  struct OnDevice {
    double launch = 0;               // Of each step.
    double per_byte = 0;             // Of a step's inputs and outputs.
    std::vector<double> operations;  // Infinite for one that the device may not take.
  };

  std::vector<OnDevice> devices;
  std::vector<double> interpreted;  // By operation, for those that are.
};

// Moves whole steps to the device of a neighbour wherever that saves time, so that an island too
// small to pay for itself goes under. The result is never slower than one device that can run
// everything. Returns the time that it takes.
double Weigh(const Subgraph& subgraph, const Costs& costs, std::vector<Place>& places,
             const Bundles& bundles = {});

// How long a device's step takes.
double SecondsOf(const Subgraph& subgraph, const Costs& costs, const StepOutline& step);

}  // namespace nnhal::plan
