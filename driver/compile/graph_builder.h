#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <unordered_map>

#include "driver/analysis/subgraph_facts.h"
#include "driver/compile/lowering.h"
#include "hal/operations/resolver.h"

namespace nnhal::driver {

// Turns operations into nodes, one at a time and in order. Its arguments outlive it.
class GraphBuilder {
 public:
  // An operand that is an input of the graph, or the result of an operation so far.
  struct Source {
    OperandInfo info;  // With its resolved shape.
    TensorId tensor = kNoTensor;
    bool omitted = false;
    bool is_arithmetic = false;  // Then no node writes it.

    // As in Argument.
    const std::byte* value = nullptr;
    const int64_t* open_values = nullptr;
  };

  GraphBuilder(const SubgraphFacts& facts, std::span<const LoweringInput> inputs,
               std::shared_ptr<SizeTable> sizes);

  void Reserve(size_t operations);
  absl::Status AddOperation(int32_t index);

  // The two halves of AddOperation, for one that is no vendor's. The arguments last as long as
  // this.
  absl::StatusOr<Arguments> Match(int32_t index);
  void AddNode(int32_t index, const Arguments& arguments, Resolution resolution);

  // Makes an operand the result of shape arithmetic. `bytes` is null if they depend on open sizes.
  Source& AddResult(int32_t operand, const Dimensions& shape,
                    std::shared_ptr<const std::byte> bytes);

  // An operation with the shapes that the model declares, and no parameters.
  void AddUnresolved(int32_t index);

  Source& source(int32_t operand) { return sources_.at(operand); }

  Graph Finish(std::span<const int32_t> outputs) &&;

 private:
  const Operand& Declared(int32_t operand) const { return facts_.subgraph().operands[operand]; }

  Node NodeFor(int32_t index, const Arguments& arguments);
  Node VendorNode(int32_t index);
  bool AddOutputs(const Operation& operation, std::span<const Dimensions> shapes, Node& node);
  absl::Status AddVendorOperation(int32_t index);
  TensorId AddTensor(const OperandInfo& info, std::shared_ptr<const std::byte> constant = nullptr);
  Source& Define(int32_t operand, const Dimensions& shape);
  TensorId TensorOf(int32_t operand);
  TensorId OutputOf(int32_t operand);

  const SubgraphFacts& facts_;
  const ModelContext& context_;
  Graph graph_;
  std::unordered_map<int32_t, Source> sources_;  // Both by operand.
  std::unordered_map<int32_t, TensorId> constants_;
  TensorId row_count_ = kNoTensor;
};

}  // namespace nnhal::driver
