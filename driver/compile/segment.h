#pragma once

#include <cstdint>
#include <list>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "driver/analysis/subgraph_facts.h"
#include "driver/compile/lowering.h"
#include "driver/compile/program.h"
#include "driver/compile/segment_outline.h"
#include "hal/device/options.h"

namespace nnhal::driver {

class Executable;
class RetainedFacts;
struct ConstantCharges;

// A segment's programs: one made at prepare if all is known then, and otherwise a specialization
// for each of the input shapes and parameters seen most recently. This is the only cache of shapes.
// Thread-safe.
class Segment {
 public:
  // Both references outlive the segment.
  struct Target {
    Backend& backend;
    WeightCache& weights;
    Quota memory;  // For specializations.
  };

  // `saved` is as in Program::Options.
  static absl::StatusOr<std::unique_ptr<Segment>> Create(SegmentOutline outline,
                                                         const SubgraphFacts& facts,
                                                         RetainedFacts& retained, Target target,
                                                         std::vector<std::byte>* saved);
  ~Segment();

  const SegmentOutline& outline() const { return outline_; }

  // Null if the program depends on the run.
  const Program* static_program() const { return static_program_.get(); }

  // For a segment with no static program. `inputs` are in the order of the outline's.
  absl::StatusOr<std::shared_ptr<const Program>> ProgramFor(
      const std::vector<LoweringInput>& inputs, const ExecuteOptions& options) const;

  // Its graph after the passes, as text.
  std::string Describe() const;

 private:
  struct Specialization {
    std::vector<LoweringInput> inputs;
    std::shared_ptr<const Program> program;
  };

  Segment(SegmentOutline outline, Target target);
  absl::StatusOr<Graph> GraphFor(std::span<const LoweringInput> inputs,
                                 ConstantCharges& charges) const;
  void DropShapes();

  const SegmentOutline outline_;
  const Target target_;
  std::unique_ptr<const Program> static_program_;

  // Without a static program. If there is no executable, each shape is lowered and optimized anew.
  std::shared_ptr<const SubgraphFacts> facts_;
  std::unique_ptr<Executable> executable_;
  mutable std::mutex mutex_;
  mutable std::list<Specialization> cache_;  // The most recent first.
  std::shared_ptr<const void> as_cache_;
};

}  // namespace nnhal::driver
