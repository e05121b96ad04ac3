#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/status/status.h"
#include "driver/analysis/extension_codes.h"
#include "hal/backend.h"
#include "hal/graph/graph.h"
#include "hal/validation/validated_model.h"

namespace nnhal::driver {

struct KnownOperand : OperandInfo {
  std::shared_ptr<const std::byte> constant;  // If it is a constant of the model, or a folded one.

  // If set, it has the scales that `extra_params` has given up. See RetainedFacts.
  std::shared_ptr<const ChannelQuantization> shared_channels;
};

struct OperandFacts {
  KnownOperand tensor;

  // Whether it is there in every run, with the shape in `tensor`. If not, that shape is declared.
  bool resolved = false;

  bool follows_from_shapes = false;  // See driver/shapes/shape_arithmetic.h.

  // The operation that would make it from compressed weights. See compressed_weights.h.
  static constexpr int32_t kNotDeferred = -1;
  int32_t deferred_writer = kNotDeferred;

  bool is_deferred() const { return deferred_writer != kNotDeferred; }
  bool is_constant() const { return tensor.constant != nullptr || is_deferred(); }
};

enum class OperationState : uint8_t {
  kFolded,      // Already computed, or deferred.
  kResolved,    // Can be compiled now.
  kUnresolved,  // Needs a shape or a parameter that only a run supplies.
  kControlFlow,
};

struct OperationFacts {
  OperationState state = OperationState::kUnresolved;
  absl::Status support;          // Why the device cannot run it, if it cannot.
  double work = 0;               // As OperationSupport::work.
  std::optional<int32_t> group;  // As OperationSupport::group.
  int32_t loop = -1;             // Of a WHILE: its place in ModelFacts::loops.
};

// What the subgraphs of one model have in common.
struct ModelContext {
  const Backend& backend;
  std::shared_ptr<Backend> folder;  // Computes constants.
  ExtensionCodes codes;
  std::vector<Hint> hints;  // In the backend's codes.
};

// All that is known of one subgraph before any run.
struct SubgraphFacts {
  std::shared_ptr<const Model> model;
  int64_t index = kMainSubgraph;
  std::vector<OperandFacts> operands;
  std::vector<OperationFacts> operations;
  std::shared_ptr<const ModelContext> context;
  double work = 0;  // Of the operations that are not folded.

  const Subgraph& subgraph() const { return SubgraphAt(*model, index); }
};

}  // namespace nnhal::driver
