// Start here. Analyzes the WHILE operations of one model, as docs/loops.md describes.
//
//   summary     each subgraph's small integers, as expressions in its inputs
//   induction   from those, the form of each value of a loop
//   trip_count  from the forms, how often the condition holds
//   rewriter    from both, what is left for a pass to do
//   loop_plan   compiles that, and loop_runner runs it
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <vector>

#include "driver/analysis/subgraph_facts.h"
#include "driver/loops/expression.h"
#include "driver/loops/loop.h"
#include "driver/loops/summary.h"

namespace nnhal::driver::loops {

// Its time and memory are linear in the size of the model, plus a fixed allowance. Loops that come
// after that is spent are left unknown.
class LoopAnalyzer {
 public:
  // With `rewrites` off, it only describes.
  LoopAnalyzer(const Model& model, bool rewrites);

  // Appends to `loops`, and sets OperationFacts::loop. The subgraphs that `facts` refers to must
  // have been through here, and all must stay in place while this is used.
  void Analyze(SubgraphFacts& facts, std::vector<std::shared_ptr<const Loop>>& loops);

 private:
  void AnalyzeIf(Summary& summary, int32_t index);
  Loop AnalyzeWhile(Summary& summary, int32_t index, const std::vector<int32_t>& reads);
  bool Afford(int64_t size);

  const bool rewrites_;
  bool has_loops_ = false;
  Algebra algebra_;
  std::map<int64_t, Summary> summaries_;
  std::vector<int64_t> sizes_;  // By referenced subgraph.
  int64_t size_left_ = 0;       // Many loops may share one body.
};

}  // namespace nnhal::driver::loops
