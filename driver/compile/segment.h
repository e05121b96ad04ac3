#pragma once

#include <cstdint>
#include <list>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "driver/analysis/subgraph_facts.h"
#include "driver/compile/lowering.h"
#include "driver/compile/program.h"

namespace nnhal::driver {

// Consecutive operations that can become one Program as soon as their inputs are there: none of
// them takes a parameter, or a shape that depends on data, from another.
struct SegmentOutline {
  struct Input {
    int32_t operand = 0;
    bool is_parameter = false;  // Its value steers a shape, so the driver must read it back.
  };

  std::vector<int32_t> operations;
  std::vector<Input> inputs;     // Without constants.
  std::vector<int32_t> outputs;  // Those that are needed afterwards.

  // The outputs whose first dimension the last operation counts, as indexes into `outputs`.
  std::vector<int32_t> counted_outputs;
};

// The graph of operations that are all resolved.
absl::StatusOr<Graph> LowerStatic(const SubgraphFacts& facts, const SegmentOutline& outline);

// The graph for all runs, in which the sizes that they supply are open. Fails if it would depend on
// more.
absl::StatusOr<Graph> LowerOpen(const SubgraphFacts& facts, const SegmentOutline& outline);

// A segment's programs: one made at prepare if all is known then, and otherwise one for each of the
// input shapes and parameters seen most recently. Thread-safe.
class Segment {
 public:
  // `backend` and `weights` outlive the result. `saved` is as in Program::Options.
  static absl::StatusOr<std::unique_ptr<Segment>> Create(SegmentOutline outline,
                                                         std::shared_ptr<const SubgraphFacts> facts,
                                                         Backend& backend, WeightCache& weights,
                                                         std::vector<std::byte>* saved);

  const SegmentOutline& outline() const { return outline_; }

  // Null if the program depends on the run.
  const Program* static_program() const { return static_program_.get(); }

  // For a segment with no static program. `inputs` are in the order of the outline's.
  absl::StatusOr<std::shared_ptr<const Program>> ProgramFor(
      const std::vector<LoweringInput>& inputs) const;

  // Its graph after the passes, as text.
  std::string Describe() const;

 private:
  struct CacheEntry {
    std::vector<LoweringInput> inputs;
    std::shared_ptr<const Program> program;
  };

  Segment(SegmentOutline outline, std::shared_ptr<const SubgraphFacts> facts, Backend& backend,
          WeightCache& weights);
  absl::StatusOr<std::shared_ptr<const Program>> Compile(
      Graph graph, bool is_for_every_run, std::vector<std::byte>* saved = nullptr) const;

  const SegmentOutline outline_;
  std::shared_ptr<const SubgraphFacts> facts_;  // Dropped, with the unpacked weights, if static.
  Backend& backend_;
  WeightCache& weights_;
  std::shared_ptr<const Program> static_program_;
  mutable std::mutex mutex_;
  mutable std::list<CacheEntry> cache_;  // The most recent first.
};

}  // namespace nnhal::driver
