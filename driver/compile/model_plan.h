// A prepared model as the driver holds it: each subgraph is a list of steps, and each step is a
// segment for the backend, or an IF or WHILE for the driver. Most models are one static segment.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "absl/status/statusor.h"
#include "driver/analysis/analysis.h"
#include "driver/compile/operand_map.h"
#include "driver/compile/segment.h"
#include "driver/loops/loop_plan.h"
#include "driver/weights/model_weights.h"
#include "hal/backend.h"

namespace nnhal::driver {

struct IfStep {
  int32_t condition = 0;
  int64_t then_subgraph = 0;
  int64_t else_subgraph = 0;
};

struct WhileStep {
  int32_t index = 0;  // Into ModelPlan::loops.
};

struct ControlFlowStep {
  std::string label;
  std::variant<IfStep, WhileStep> kind;
  std::vector<int32_t> values;  // Operands.
  std::vector<int32_t> results;
};

struct SubgraphStep {
  std::variant<std::unique_ptr<Segment>, ControlFlowStep> work;
  std::vector<int32_t> last_uses;  // Operands whose memory can go afterwards.
};

struct PlannedOperand {
  int64_t element_size = 0;
  DeclaredShape shape;  // As declared, or resolved if it is a constant.

  // Segments keep their own constants. One that IF or WHILE passes on must lie in a buffer.
  bool is_constant = false;
  std::shared_ptr<Buffer> constant;  // Other models may share it, so no run may write it.
};

struct SubgraphPlan {
  int64_t index = kMainSubgraph;        // Of the model's subgraph that it is, or is a part of.
  std::string context;                  // For errors within it.
  OperandMap<PlannedOperand> operands;  // Those that its steps take or give, and its own.
  std::vector<int32_t> inputs;
  std::vector<int32_t> outputs;
  std::vector<SubgraphStep> steps;
};

// Thread-safe. The backend outlives it.
struct ModelPlan {
  std::unique_ptr<ModelWeights> weights;
  SubgraphPlan main;
  std::vector<SubgraphPlan> referenced;  // The model's own, and then the parts of rewritten loops.
  std::vector<loops::LoopPlan> loops;
};

// Compiles all that can be compiled before a run. Every operation must be supported.
absl::StatusOr<std::unique_ptr<const ModelPlan>> PlanModel(const ModelFacts& facts,
                                                           Backend& backend,
                                                           std::unique_ptr<ModelWeights> weights,
                                                           const PrepareOptions& options);

}  // namespace nnhal::driver
