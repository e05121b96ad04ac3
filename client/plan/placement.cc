#include "client/plan/placement.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "client/plan/figures.h"
#include "hal/base/patience.h"
#include "hal/base/status.h"
#include "hal/operations/general/control_flow.h"

namespace nnhal::plan {
namespace {

constexpr double kNever = std::numeric_limits<double>::infinity();

// For an operation whose shapes only a run supplies: a small layer of a network.
constexpr double kGuessedWork = 1e7;

bool AreAllKnown(const Subgraph& subgraph, std::span<const int32_t> operands) {
  return std::ranges::all_of(operands, [&](int32_t index) {
    const Operand& operand = subgraph.operands[index];
    return operand.lifetime == OperandLifetime::kSubgraph ||
           operand.lifetime == OperandLifetime::kNoValue || IsFullyKnown(operand);
  });
}

bool StatesItsSpeed(const Candidate& candidate) {
  const std::optional<Speed>& speed = candidate.capabilities().speed;
  return speed && speed->work_per_second >= 1 && std::isfinite(speed->work_per_second) &&
         speed->launch_seconds >= 0 && std::isfinite(speed->launch_seconds) &&
         speed->bytes_per_second >= 1;
}

class Placer {
 public:
  Placer(const ValidatedModel& model, std::span<const Candidate> candidates,
         const PrepareOptions& options, const Warn& warn)
      : model_(model),
        candidates_(candidates),
        options_(options),
        warn_(warn),
        cpu_(FindCpu(candidates)),
        unit_figures_(unit_capabilities_, *model, options.preference) {
    for (Place device = 0; device < device_count(); ++device) {
      figures_.emplace_back(candidates[device].capabilities(), *model, options.preference);
      is_contender_.push_back(IsContender(candidates, device, *model, options.preference));
    }
  }

  absl::StatusOr<Placement> Run() && {
    NNHAL_RETURN_IF_ERROR(PlaceSubgraph(kMainSubgraph));
    return std::move(placement_);
  }

 private:
  Place device_count() const { return static_cast<Place>(candidates_.size()); }

  // Each subgraph is placed once, however often it is used. The validator bounds the recursion.
  absl::Status PlaceSubgraph(int64_t index) {
    if (const auto done = outcomes_.find(index); done != outcomes_.end()) return done->second;
    NNHAL_RETURN_IF_ERROR(Patience::Check());
    PlacedSubgraph placed = {Survey(model_, index, candidates_)};
    const absl::Status unanswered = AskDevices(placed.survey, SubgraphAt(*model_, index));
    placed.subgraph = placed.survey.WithInferredShapes();
    absl::Status outcome = Choose(placed);
    if (!outcome.ok() && !unanswered.ok()) {
      outcome = unanswered;
    } else if (!unanswered.ok() && !std::exchange(has_warned_, true)) {
      warn_(Text("planning without ", unanswered.message()));
    }
    if (outcome.ok()) placement_.emplace(index, std::move(placed));
    return outcomes_[index] = outcome;
  }

  // A device that is no better than the CPU is asked only if the CPU declines something.
  absl::Status AskDevices(Survey& survey, const Subgraph& subgraph) const {
    absl::Status unanswered;
    bool cpu_declines = cpu_ == kNowhere;
    if (cpu_ != kNowhere) {
      unanswered = survey.Ask(cpu_, options_);
      for (size_t i = 0; i < subgraph.operations.size(); ++i) {
        cpu_declines = cpu_declines || !survey.Supports(cpu_, i);
      }
    }
    for (Place device = 0; device < device_count(); ++device) {
      if (device != cpu_ && (is_contender_[device] || cpu_declines)) {
        unanswered.Update(survey.Ask(device, options_));
      }
    }
    return unanswered;
  }

  bool MayTake(const Survey& survey, Place device, size_t operation) const {
    return survey.Supports(device, operation) &&
           (device == cpu_ || is_contender_[device] || !survey.Supports(cpu_, operation));
  }

  absl::Status Choose(PlacedSubgraph& placed) {
    const Subgraph& subgraph = placed.subgraph;
    placed.places.assign(subgraph.operations.size(), kNowhere);
    std::vector<bool> is_folded(subgraph.operands.size());
    for (int32_t index = 0; index < std::ssize(subgraph.operations); ++index) {
      if (!IsFoldedByAll(placed, index, is_folded)) continue;
      placed.places[index] = kWithReaders;
      for (const int32_t operand : subgraph.operations[index].outputs) is_folded[operand] = true;
    }
    placed.bundles = FormBundles(subgraph, placed.places, placed.survey);
    placed.costs = Price(placed);
    const Bundles& bundles = placed.bundles;
    for (int32_t index = 0; index < std::ssize(subgraph.operations); ++index) {
      if (placed.places[index] != kNowhere) continue;
      const Operation& operation = subgraph.operations[index];
      Place place = Cheapest(placed, index);
      if (IsControlFlow(operation.type) && bundles.Next(index) == Bundles::kEnd &&
          cpu_ != kNowhere && (place == cpu_ || place == kNowhere) &&
          CanInterpret(subgraph, operation, is_folded) && PaysToInterpret(placed, index)) {
        place = kInterpreted;
      }
      if (place == kNowhere) return Refusal(placed, index);
      for (int32_t i = index; i != Bundles::kEnd; i = bundles.Next(i)) placed.places[i] = place;
    }
    if (placed.costs) placed.seconds = Weigh(subgraph, *placed.costs, placed.places, bundles);
    return absl::OkStatus();
  }

  // For the bundle that starts at `index`. The CPU wins a tie, and otherwise the earlier device
  // does.
  Place Cheapest(const PlacedSubgraph& placed, int32_t index) {
    Place best = kNowhere;
    double best_cost = kNever;
    for (Place device = 0; device < device_count(); ++device) {
      if (!MayTake(placed.survey, device, index)) continue;
      double cost = 0;
      for (int32_t i = index; i != Bundles::kEnd; i = placed.bundles.Next(i)) {
        cost += placed.costs ? placed.costs->devices[device].operations[i]
                             : figures_[device].Of(placed.subgraph, placed.subgraph.operations[i]);
      }
      if (best == kNowhere || cost < best_cost || (cost == best_cost && device == cpu_)) {
        best = device;
        best_cost = cost;
      }
    }
    return best;
  }

  // Such an operation can go into every step that reads it, and cost none of them anything.
  bool IsFoldedByAll(const PlacedSubgraph& placed, int32_t index,
                     const std::vector<bool>& is_folded) const {
    for (Place device = 0; device < device_count(); ++device) {
      if (placed.survey.HasAsked(device) && !placed.survey.Verdict(device, index).is_constant) {
        return false;
      }
    }
    const Operation& operation = placed.subgraph.operations[index];
    const auto lifetime = [&](int32_t i) { return placed.subgraph.operands[i].lifetime; };
    const auto is_fixed = [&](int32_t i) {
      return is_folded[i] || IsConstant(lifetime(i)) || lifetime(i) == OperandLifetime::kNoValue;
    };
    return std::ranges::all_of(operation.inputs, is_fixed) &&
           std::ranges::all_of(operation.outputs, [&](int32_t i) {
             return lifetime(i) == OperandLifetime::kTemporaryVariable;
           });
  }

  // The SDK must have memory of a known size for all that the operation passes on.
  bool CanInterpret(const Subgraph& subgraph, const Operation& operation,
                    const std::vector<bool>& is_folded) const {
    const auto has_known_boundary = [&](int64_t index) {
      const Subgraph& inner = model_->referenced[index];
      return AreAllKnown(inner, inner.inputs) && AreAllKnown(inner, inner.outputs);
    };
    return std::ranges::none_of(operation.inputs,
                                [&](int32_t i) -> bool { return is_folded[i]; }) &&
           AreAllKnown(subgraph, operation.inputs) && AreAllKnown(subgraph, operation.outputs) &&
           std::ranges::all_of(SubgraphsOf(subgraph, operation), has_known_boundary);
  }

  // Notes what that costs, if it does.
  bool PaysToInterpret(PlacedSubgraph& placed, int32_t index) {
    const Operation& operation = placed.subgraph.operations[index];
    bool is_all_on_cpu = true;
    bool is_weighed = placed.costs.has_value();
    double seconds = 0;
    double seconds_on_cpu = 0;
    for (const int64_t inner : SubgraphsOf(placed.subgraph, operation)) {
      if (!PlaceSubgraph(inner).ok()) return false;
      const PlacedSubgraph& contents = placement_.at(inner);
      is_all_on_cpu = is_all_on_cpu && contents.OnlyPlace() == cpu_;
      is_weighed = is_weighed && contents.costs;
      seconds += contents.seconds;
      seconds_on_cpu += contents.seconds_on_cpu;
    }
    if (placed.survey.Supports(cpu_, index) &&
        (is_all_on_cpu || (is_weighed && seconds >= seconds_on_cpu))) {
      return false;
    }
    if (placed.costs) {
      const int64_t passes = placed.survey.Verdict(cpu_, index).trip_count.value_or(1);
      placed.costs->interpreted[index] =
          seconds * (operation.type == OperationType::kIf ? 0.5 : static_cast<double>(passes));
    }
    return true;
  }

  std::optional<Costs> Price(PlacedSubgraph& placed) {
    const size_t count = placed.subgraph.operations.size();
    Costs costs = {.devices = {candidates_.size(), {.operations = std::vector(count, kNever)}},
                   .interpreted = std::vector<double>(count)};
    for (Place device = 0; device < device_count(); ++device) {
      const Candidate& candidate = candidates_[device];
      const bool has_speed = StatesItsSpeed(candidate);
      const double seconds_per_work = has_speed ? SecondsPerWork(device) : 0;
      for (size_t index = 0; index < count; ++index) {
        const bool may_take = MayTake(placed.survey, device, index);
        if (!may_take && device != cpu_) continue;
        if (!has_speed) return std::nullopt;
        const Operation& operation = placed.subgraph.operations[index];
        const double seconds = WorkOf(placed, index) * seconds_per_work *
                               MeanFigure(device, placed.subgraph, operation);
        if (may_take) costs.devices[device].operations[index] = seconds;
        if (device == cpu_) placed.seconds_on_cpu += seconds;
      }
      if (!has_speed) continue;
      const Speed& speed = *candidate.capabilities().speed;
      costs.devices[device].launch = speed.launch_seconds + candidate.round_trip_seconds;
      costs.devices[device].per_byte =
          1 / speed.bytes_per_second + 1 / candidate.link_bytes_per_second;
    }
    return costs;
  }

  // That of IF or WHILE is the mean over what it holds.
  double MeanFigure(Place device, const Subgraph& subgraph, const Operation& operation) {
    const double sum = figures_[device].Of(subgraph, operation);
    return IsControlFlow(operation.type) ? sum / unit_figures_.Of(subgraph, operation) : sum;
  }

  // At a figure of 1. Energy is counted in the seconds for which it would keep the CPU at work.
  double SecondsPerWork(Place device) const {
    if (options_.preference == Preference::kLowPower && cpu_ != kNowhere &&
        StatesItsSpeed(candidates_[cpu_])) {
      device = cpu_;
    }
    return 1 / (candidates_[device].capabilities().speed->work_per_second *
                figures_[device].BestForAType());
  }

  static double WorkOf(const PlacedSubgraph& placed, size_t index) {
    const double work = placed.survey.WorkOf(index);
    if (work > 0) return work;
    return AreAllKnown(placed.subgraph, placed.subgraph.operations[index].outputs) ? 1
                                                                                   : kGuessedWork;
  }

  absl::Status Refusal(const PlacedSubgraph& placed, int32_t index) const {
    std::string reasons;
    for (Place device = 0; device < device_count(); ++device) {
      reasons += Text(device > 0 ? "; " : "", candidates_[device].name, ": ",
                      placed.survey.Verdict(device, index).reason);
    }
    return Unsupported("no device supports ", OperationLabel(placed.subgraph, index), " (", reasons,
                       ")");
  }

  const ValidatedModel& model_;
  const std::span<const Candidate> candidates_;
  const PrepareOptions& options_;
  const Warn& warn_;
  const Place cpu_;
  const Capabilities unit_capabilities_ = Capabilities::Uniform({1, 1});
  Figures unit_figures_;
  std::vector<Figures> figures_;
  std::vector<bool> is_contender_;
  std::map<int64_t, absl::Status> outcomes_;
  bool has_warned_ = false;
  Placement placement_;
};

}  // namespace

Place PlacedSubgraph::OnlyPlace() const {
  Place only = kNowhere;
  for (const Place place : places) {
    if (place == kWithReaders) continue;
    if (place == kInterpreted || (only != kNowhere && place != only)) return kNowhere;
    only = place;
  }
  return only;
}

std::array<int64_t, 2> SubgraphsOf(const Subgraph& subgraph, const Operation& operation) {
  if (operation.type == OperationType::kIf) {
    const auto operands = IfOperands::Of(subgraph, operation);
    return {operands.then_subgraph, operands.else_subgraph};
  }
  const auto operands = WhileOperands::Of(subgraph, operation);
  return {operands.condition_subgraph, operands.body_subgraph};
}

bool IsContender(std::span<const Candidate> candidates, Place device, const Model& model,
                 Preference preference) {
  const Place cpu = FindCpu(candidates);
  const auto best = [&](Place place) {
    return Figures(candidates[place].capabilities(), model, preference).Best();
  };
  return cpu == kNowhere || best(device) < best(cpu);
}

absl::StatusOr<Placement> PlaceOperations(const ValidatedModel& model,
                                          std::span<const Candidate> candidates,
                                          const PrepareOptions& options, const Warn& warn) {
  return Placer(model, candidates, options, warn).Run();
}

}  // namespace nnhal::plan
