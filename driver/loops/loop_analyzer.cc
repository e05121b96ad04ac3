#include "driver/loops/loop_analyzer.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "driver/loops/indexing.h"
#include "driver/loops/rewriter.h"
#include "driver/loops/site.h"
#include "driver/loops/wording.h"
#include "hal/base/checkpoint.h"
#include "hal/operations/general/control_flow.h"

namespace nnhal::driver::loops {
namespace {

// For bodies that several loops share.
constexpr int64_t kSpareSize = 200'000;

// The share of the model's effort that any loop takes, which also bounds their number.
constexpr int64_t kEffortPerLoop = 200;

int64_t SizeOf(const Subgraph& subgraph) {
  int64_t size = std::ssize(subgraph.operands);
  for (const Operation& operation : subgraph.operations) size += 1 + std::ssize(operation.inputs);
  return size;
}

bool HasLoop(const Subgraph& subgraph) {
  return std::ranges::any_of(subgraph.operations, [](const Operation& operation) {
    return operation.type == OperationType::kWhile;
  });
}

}  // namespace

LoopAnalyzer::LoopAnalyzer(const Model& model, bool rewrites)
    : rewrites_(rewrites),
      has_loops_(HasLoop(model.main) || std::ranges::any_of(model.referenced, HasLoop)),
      size_left_(kSpareSize) {
  for (const Subgraph& subgraph : model.referenced)
    size_left_ += sizes_.emplace_back(SizeOf(subgraph));
}

bool LoopAnalyzer::Afford(int64_t size) {
  if (size > size_left_ || !algebra_.Spend(kEffortPerLoop)) return false;
  size_left_ -= size;
  return true;
}

void LoopAnalyzer::Analyze(SubgraphFacts& facts, std::vector<std::shared_ptr<const Loop>>& loops) {
  if (!has_loops_) return;
  Summary& summary = summaries_.try_emplace(facts.index, algebra_, facts).first->second;
  const Uses uses(facts.subgraph());
  for (int32_t index = 0; index < std::ssize(facts.operations); ++index) {
    Checkpoint(100);
    const OperationType type = facts.subgraph().operations[index].type;
    if (type == OperationType::kWhile) {
      facts.operations[index].loop = std::ssize(loops);
      loops.push_back(std::make_shared<const Loop>(AnalyzeWhile(summary, index, uses.reads)));
    } else if (type == OperationType::kIf) {
      AnalyzeIf(summary, index);
    } else {
      summary.Evaluate(algebra_, index);
    }
    summary.overall.Merge(summary.effects[index]);
  }
}

void LoopAnalyzer::AnalyzeIf(Summary& summary, int32_t index) {
  const Operation& operation = summary.subgraph().operations[index];
  const IfOperands operands = IfOperands::Of(summary.subgraph(), operation);
  const Summary& taken = summaries_.at(operands.then_subgraph);
  const Summary& other = summaries_.at(operands.else_subgraph);
  summary.effects[index] = taken.overall;
  summary.effects[index].Merge(other.overall);
  Substitution in_taken(algebra_, taken.Bind(operands.values, summary));
  Substitution in_other(algebra_, other.Bind(operands.values, summary));
  const Cells& condition = summary.cells[operands.condition];
  for (size_t result = 0; result < operation.outputs.size(); ++result) {
    const auto origin = [&](const Summary& branch) {
      const int32_t position = branch.origins[branch.subgraph().outputs[result]];
      return position == kNone ? kNone : summary.origins[operands.values[position]];
    };
    if (origin(taken) == origin(other)) summary.origins[operation.outputs[result]] = origin(taken);
    Cells cells(taken.output(result).size());
    if (cells.size() != other.output(result).size()) continue;
    for (size_t i = 0; i < cells.size(); ++i) {
      cells[i] = algebra_.Make(Operator::kSelect, {condition.empty() ? nullptr : condition[0],
                                                   in_taken(taken.output(result)[i]),
                                                   in_other(other.output(result)[i])});
    }
    summary.SetCells(operation.outputs[result], std::move(cells));
  }
}

Loop LoopAnalyzer::AnalyzeWhile(Summary& summary, int32_t index,
                                const std::vector<int32_t>& reads) {
  const Subgraph& subgraph = summary.subgraph();
  const Operation& operation = subgraph.operations[index];
  const WhileOperands operands = WhileOperands::Of(subgraph, operation);
  const Summary& condition = summaries_.at(operands.condition_subgraph);
  const Summary& body = summaries_.at(operands.body_subgraph);
  Effects& effects = summary.effects[index] = body.overall;
  effects.Merge(condition.overall);
  Loop loop = {operands.condition_subgraph, operands.body_subgraph};
  if (!Afford(sizes_[loop.condition] + sizes_[loop.body])) {
    effects.may_not_end = true;
    loop.description = {.subgraph = summary.facts.index,
                        .operation = index,
                        .trips = "unknown",
                        .notes = {"the model has more loops than the analysis has time for"}};
    return loop;
  }

  Site site(algebra_, summary, operands.values, condition, body);
  if (!site.trips.is_sure_to_end()) effects.may_not_end = true;
  Substitution in_caller(algebra_, body.Bind(operands.values, summary));
  std::vector<bool> is_wanted;
  for (size_t position = 0; position < operation.outputs.size(); ++position) {
    const int32_t result = operation.outputs[position];
    is_wanted.push_back(reads[result] > 0 ||
                        subgraph.operands[result].lifetime == OperandLifetime::kSubgraphOutput);
    if (site.is_invariant[position]) {
      summary.origins[result] = summary.origins[operands.values[position]];
    }
    Cells exits;
    for (const Form& form : site.value_forms[position])
      exits.push_back(in_caller(site.forms().At(form, site.trips.count)));
    summary.SetCells(result, std::move(exits));
  }

  loop.passes = site.trips.passes;
  loop.walks_rows = !site.trips.has_other_tests && !loop.passes.is_endless() && WalksRows(site);
  loop.description = DescribeSite(site);
  loop.description.subgraph = summary.facts.index;
  loop.description.operation = index;
  if (!rewrites_) return loop;
  loop.ends_at_once_or_never = site.condition_is_invariant && site.trips.has_other_tests;
  if (loop.ends_at_once_or_never) {
    loop.description.notes.emplace_back("its condition never changes, so it ends at once or never");
  } else if (!condition.overall.may_not_end) {
    loop.rewrite = RewriteLoop(site, std::move(is_wanted), loop.description.notes);
  }
  return loop;
}

}  // namespace nnhal::driver::loops
