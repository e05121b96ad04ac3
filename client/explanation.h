// Which operations of a model run where, why not elsewhere, and what the devices made of them.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "hal/device/description.h"
#include "hal/model/operation_type.h"

namespace nnhal {

// Subgraphs and operations have the numbers that they have in the model.
struct Explanation {
  struct Reason {
    std::string device;
    std::string why_not;
  };

  struct Operation {
    int32_t index = 0;
    OperationType type = OperationType::kAdd;
    std::vector<Reason> elsewhere;  // For each other device.
  };

  struct Step {
    std::string device;  // Empty for an IF or WHILE that the SDK interprets.
    int32_t wave = 0;    // Steps of one wave may overlap.
    std::vector<Operation> operations;
    ModelDescription compiled;

    // If it is interpreted: the branches, or the condition and the body. Each has a block.
    std::vector<int64_t> subgraphs;
  };

  struct Block {
    int64_t subgraph = -1;
    std::vector<Step> steps;
  };

  std::vector<Block> blocks;  // By subgraph, so the main one is first.
  int64_t arena_bytes = 0;    // For what passes between steps.
};

}  // namespace nnhal
