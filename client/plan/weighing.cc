#include "client/plan/weighing.h"

#include <algorithm>
#include <limits>

namespace nnhal::plan {
namespace {

// Each sweep takes linear time, and few models change after the second.
constexpr int kMostSweeps = 4;

// A size that only a run supplies counts as nothing, which leaves the choice to the work.
double BytesOf(const Subgraph& subgraph, std::span<const int32_t> operands) {
  double bytes = 0;
  for (const int32_t index : operands) {
    const Operand& operand = subgraph.operands[index];
    if (IsFullyKnown(operand)) bytes += static_cast<double>(operand.byte_size());
  }
  return bytes;
}

double Crossing(const Subgraph& subgraph, const Costs::OnDevice& device, const StepOutline& step) {
  return device.launch +
         device.per_byte * (BytesOf(subgraph, step.inputs) + BytesOf(subgraph, step.outputs));
}

double Work(std::span<const double> operations, const StepOutline& step) {
  double seconds = 0;
  for (const int32_t index : step.operations) seconds += operations[index];
  return seconds;
}

// Returns whether any step has moved. A step that joins one neighbour has no crossing of its own,
// and one that joins both also saves theirs.
bool Sweep(const Subgraph& subgraph, const Costs& costs, std::vector<StepOutline>& steps) {
  bool has_moved = false;
  for (size_t i = 0; i < steps.size(); ++i) {
    StepOutline& step = steps[i];
    if (step.place == kInterpreted) continue;
    const Place before = i > 0 ? steps[i - 1].place : kNowhere;
    const Place after = i + 1 < steps.size() ? steps[i + 1].place : kNowhere;
    const auto seconds_at = [&](Place place) {
      const int neighbours = (before == place ? 1 : 0) + (after == place ? 1 : 0);
      return Work(costs.devices[place].operations, step) +
             (1 - neighbours) * Crossing(subgraph, costs.devices[place], step);
    };
    double best = seconds_at(step.place);
    for (auto place = static_cast<Place>(costs.devices.size()); place-- > 0;) {
      if (const double seconds = seconds_at(place); seconds < best) {
        best = seconds;
        step.place = place;
        has_moved = true;
      }
    }
  }
  return has_moved;
}

}  // namespace

double SecondsOf(const Subgraph& subgraph, const Costs& costs, const StepOutline& step) {
  if (step.place == kInterpreted) return Work(costs.interpreted, step);
  const Costs::OnDevice& device = costs.devices[step.place];
  return Work(device.operations, step) + Crossing(subgraph, device, step);
}

double Weigh(const Subgraph& subgraph, const Costs& costs, std::vector<Place>& places,
             const Bundles& bundles) {
  const auto device_count = static_cast<int>(costs.devices.size());
  double best = std::numeric_limits<double>::infinity();
  std::vector<Place> trial = places;
  for (int sweep = 0; sweep <= kMostSweeps; ++sweep) {
    std::vector<StepOutline> steps = FormSteps(subgraph, trial, device_count, bundles);
    double seconds = 0;
    for (const StepOutline& step : steps) seconds += SecondsOf(subgraph, costs, step);
    if (seconds < best) {
      best = seconds;
      places = trial;
    }
    if (sweep == kMostSweeps || !Sweep(subgraph, costs, steps)) break;
    for (const StepOutline& step : steps) {
      for (const int32_t index : step.operations) trial[index] = step.place;
    }
  }

  StepOutline whole = {.inputs = subgraph.inputs, .outputs = subgraph.outputs};
  for (int32_t index = 0; index < std::ssize(places); ++index) {
    if (places[index] != kWithReaders) whole.operations.push_back(index);
  }
  for (whole.place = device_count - 1; whole.place >= 0; --whole.place) {
    if (const double seconds = SecondsOf(subgraph, costs, whole); seconds < best) {
      best = seconds;
      for (const int32_t index : whole.operations) places[index] = whole.place;
    }
  }
  return best;
}

}  // namespace nnhal::plan
