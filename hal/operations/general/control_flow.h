// The inputs of IF and WHILE by name, for an operation that matches its signature.
#pragma once

#include <cstdint>
#include <span>

#include "hal/model.h"

namespace nnhal {

struct IfOperands {
  int32_t condition;      // An operand.
  int64_t then_subgraph;  // These index Model::referenced.
  int64_t else_subgraph;
  std::span<const int32_t> values;

  static IfOperands Of(const Subgraph& subgraph, const Operation& operation) {
    const std::span<const int32_t> inputs = operation.inputs;
    return {inputs[0], subgraph.operands[inputs[1]].location.offset,
            subgraph.operands[inputs[2]].location.offset, inputs.subspan(3)};
  }
};

// The body's outputs replace the first values after each pass. The first of those are the results.
struct WhileOperands {
  int64_t condition_subgraph;  // These index Model::referenced.
  int64_t body_subgraph;
  std::span<const int32_t> values;

  static WhileOperands Of(const Subgraph& subgraph, const Operation& operation) {
    const std::span<const int32_t> inputs = operation.inputs;
    return {subgraph.operands[inputs[0]].location.offset,
            subgraph.operands[inputs[1]].location.offset, inputs.subspan(2)};
  }
};

}  // namespace nnhal
