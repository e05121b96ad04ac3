#include "client/plan/explain.h"

#include <cfloat>
#include <utility>

#include "client/plan/figures.h"
#include "hal/base/status.h"

namespace nnhal::plan {
namespace {

class Explainer {
 public:
  Explainer(const ValidatedModel& source, const Plan& plan, Placement placement,
            const PrepareOptions& options)
      : source_(source), plan_(plan), placement_(std::move(placement)), options_(options) {
    for (const Candidate& candidate : plan.candidates) {
      figures_.emplace_back(candidate.capabilities(), *source, options.preference);
    }
  }

  absl::StatusOr<Explanation::Block> ExplainBlock(int64_t index, const Block& block) {
    const auto placed = placement_.find(index);
    Survey survey = placed != placement_.end() ? std::move(placed->second.survey)
                                               : Survey(source_, index, plan_.candidates);
    for (Place device = 0; device < std::ssize(plan_.candidates); ++device) {
      if (!survey.HasAsked(device)) survey.Ask(device, options_).IgnoreError();
    }
    const Subgraph& subgraph = SubgraphAt(*source_, index);
    Explanation::Block explained = {index};
    for (const PlanStep& step : block.steps) {
      Explanation::Step& entry = explained.steps.emplace_back();
      entry.wave = step.wave;
      for (const int32_t operation : step.operations) {
        entry.operations.push_back({operation, subgraph.operations[operation].type});
        for (Place device = 0; device < std::ssize(plan_.candidates); ++device) {
          if (device == step.place) continue;
          const Place planned =
              placed != placement_.end() ? placed->second.places[operation] : step.place;
          entry.operations.back().elsewhere.push_back(
              {plan_.candidates[device].name,
               WhyNot(survey, subgraph, operation, device, step.place, planned)});
        }
      }
      if (step.place == kInterpreted) {
        entry.subgraphs.assign(step.subgraphs.begin(), step.subgraphs.end());
        continue;
      }
      entry.device = plan_.candidates[step.place].name;
      NNHAL_ASSIGN_OR_RETURN(ModelDescription description, step.prepared->Describe(), entry.device);
      entry.compiled = step.numbering.ToSource(std::move(description));
    }
    return explained;
  }

 private:
  // `planned` differs from `chosen` after a fallback.
  std::string WhyNot(const Survey& survey, const Subgraph& subgraph, int32_t index, Place device,
                     Place chosen, Place planned) {
    if (!survey.Supports(device, index)) {
      return "unsupported: " + survey.Verdict(device, index).reason;
    }
    if (device == planned) return "the plan could not be prepared";
    if (planned == kWithReaders) return "it is a constant, which goes with its readers";
    if (chosen == kInterpreted) return "what it holds runs better on other devices";
    const double own = figures_[device].Of(subgraph, subgraph.operations[index]);
    const double winner = figures_[chosen].Of(subgraph, subgraph.operations[index]);
    if (own < winner) return "the gain would not pay for the crossing";
    if (own == winner) return "no better";
    if (own >= FLT_MAX) return "it states no figure for this type";
    return Text(options_.preference == Preference::kLowPower ? "needs more power: " : "slower: ",
                own, " against ", winner);
  }

  const ValidatedModel& source_;
  const Plan& plan_;
  Placement placement_;
  const PrepareOptions& options_;
  std::vector<Figures> figures_;
};

}  // namespace

absl::StatusOr<Explanation> Explain(const ValidatedModel& source, const Plan& plan,
                                    Placement placement, const PrepareOptions& options) {
  Explainer explainer(source, plan, std::move(placement), options);
  Explanation explanation = {.arena_bytes = plan.main().arena_end};
  for (const auto& [index, block] : plan.blocks) {
    NNHAL_ASSIGN_OR_RETURN(explanation.blocks.emplace_back(), explainer.ExplainBlock(index, block));
  }
  return explanation;
}

}  // namespace nnhal::plan
