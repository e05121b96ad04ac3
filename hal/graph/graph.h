// The lowered form that backends compile: straight-line, with every shape resolved and every
// parameter decoded and checked. Control flow and run-time shapes stay with the driver.
#pragma once

#include <any>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

#include "hal/model/activation.h"
#include "hal/model/extension.h"
#include "hal/model/operand_info.h"
#include "hal/model/operation_type.h"

namespace nnhal {

using TensorId = int32_t;
inline constexpr TensorId kNoTensor = -1;

struct Tensor : OperandInfo {
  // The bytes of a constant, or null. The pointer keeps them alive. They may lie in a client's
  // memory, so an index among them must be read once and checked afterwards.
  std::shared_ptr<const std::byte> constant;
};

// A parameter as the model gave it. `value` is a private copy, and has no bytes if it is omitted.
struct RawParameter {
  int32_t position = 0;   // In the operation's list of inputs.
  std::string_view name;  // In the operation table.
  Tensor value;
};

// One operation. At least one of its outputs has elements; inputs may be empty.
struct Node {
  OperationType type = OperationType::kAdd;

  // The data inputs of its entry in the operation table, in that order. An omitted one is
  // kNoTensor. Parameters are not among them. An extension's operation has all its inputs here.
  std::vector<TensorId> inputs;
  std::vector<TensorId> outputs;

  // Clamps the first output. Only operations that take an activation have one.
  Activation activation = Activation::kNone;

  // The parameter struct that the operation's family declares in hal/operations/, if any.
  std::any parameters;

  // The operations of the source subgraph that became this node. The first is its own.
  std::vector<int32_t> source_operations;

  double work = 0;  // Roughly how many arithmetic steps it takes.

  // In order, and only for a backend that wants them. `inputs` fill the positions between them.
  std::vector<RawParameter> raw_parameters;

  template <typename Parameters>
  const Parameters& Get() const {
    return *std::any_cast<Parameters>(&parameters);
  }
};

struct Graph {
  std::vector<Tensor> tensors;
  std::vector<Node> nodes;        // In execution order.
  std::vector<TensorId> inputs;   // Supplied at each run.
  std::vector<TensorId> outputs;  // Wanted after the run. Each is written by a node, or is empty.
  bool relax_float32_to_float16 = false;
  std::vector<Hint> hints;  // Of the prepare call, for the backend's extensions.
};

// How many times each tensor is read, counting a place among the graph's outputs as one.
std::vector<int32_t> CountReads(const Graph& graph);

}  // namespace nnhal
