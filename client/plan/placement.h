// Decides where each operation runs.
#pragma once

#include <array>
#include <map>
#include <optional>
#include <span>
#include <vector>

#include "client/plan/survey.h"
#include "client/plan/weighing.h"

namespace nnhal::plan {

struct PlacedSubgraph {
  Survey survey;
  Subgraph subgraph;  // With the shapes that the devices have worked out.
  std::vector<Place> places;
  Bundles bundles;

  // These are there if every device that could be used has stated its speed.
  std::optional<Costs> costs;
  double seconds = 0;
  double seconds_on_cpu = 0;  // Of the work alone, as if the CPU supported all of it.

  // The device that takes every operation, or kNowhere.
  Place OnlyPlace() const;
};

// By subgraph: the main one, and those that were considered for interpretation.
using Placement = std::map<int64_t, PlacedSubgraph>;

// The branches of an IF, or the condition and body of a WHILE.
std::array<int64_t, 2> SubgraphsOf(const Subgraph& subgraph, const Operation& operation);

// Whether a device could take from the CPU an operation that the CPU supports. Without a CPU, any
// can.
bool IsContender(std::span<const Candidate> candidates, Place device, const Model& model,
                 Preference preference);

// Fails with Unimplemented, and each device's reason, if none supports some operation. `model` and
// `candidates` outlive the result.
absl::StatusOr<Placement> PlaceOperations(const ValidatedModel& model,
                                          std::span<const Candidate> candidates,
                                          const PrepareOptions& options, const Warn& warn);

}  // namespace nnhal::plan
