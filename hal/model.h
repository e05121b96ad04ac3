// A model as a client states it: plain data, which nothing has checked yet. Fields are signed, as
// in the AIDL HAL, so that a negative one reaches the validator and is refused by name.
#pragma once

#include <cstddef>
#include <cstdint>
#include <iosfwd>
#include <memory>
#include <string>
#include <vector>

#include "hal/base/memory.h"
#include "hal/model/extension.h"
#include "hal/model/operand_info.h"
#include "hal/model/operation_type.h"

namespace nnhal {

struct SourceNode;  // See hal/model/source_node.h.

enum class OperandLifetime : int32_t {
  kTemporaryVariable = 0,  // Written by one operation.
  kSubgraphInput = 1,
  kSubgraphOutput = 2,  // Written by one operation, and may be read by later ones.
  kConstantCopy = 3,    // In Model::operand_values.
  kConstantPool = 4,    // In one of Model::pools.
  kNoValue = 5,         // An optional argument that is left out.
  kSubgraph = 6,        // The location's offset indexes Model::referenced.
};
std::ostream& operator<<(std::ostream& stream, OperandLifetime lifetime);

constexpr bool IsConstant(OperandLifetime lifetime) {
  return lifetime == OperandLifetime::kConstantCopy || lifetime == OperandLifetime::kConstantPool;
}
constexpr bool IsComputed(OperandLifetime lifetime) {
  return lifetime == OperandLifetime::kTemporaryVariable ||
         lifetime == OperandLifetime::kSubgraphOutput;
}

struct DataLocation {
  int32_t pool_index = 0;
  int64_t offset = 0;
  int64_t length = 0;
  int64_t padding = 0;  // Spare bytes after the data. Requests only.

  bool operator==(const DataLocation&) const = default;
};

struct Operand : OperandInfo {
  OperandLifetime lifetime = OperandLifetime::kTemporaryVariable;
  DataLocation location;
};

struct Operation {
  OperationType type = OperationType::kAdd;
  std::vector<int32_t> inputs;  // Indexes of operands.
  std::vector<int32_t> outputs;
  std::shared_ptr<const SourceNode> source;  // Null unless it came from a file.
};

struct Subgraph {
  std::vector<Operand> operands;
  std::vector<Operation> operations;  // In execution order.
  std::vector<int32_t> inputs;        // Indexes of operands.
  std::vector<int32_t> outputs;
};

struct Model {
  Subgraph main;
  std::vector<Subgraph> referenced;  // The branches, conditions and bodies of IF and WHILE.
  std::vector<std::byte> operand_values;
  std::vector<std::shared_ptr<const Memory>> pools;
  bool relax_float32_to_float16 = false;
  std::vector<ExtensionNameAndPrefix> extensions;
};

// Subgraphs are numbered by their index in Model::referenced, with the main one before them.
inline constexpr int64_t kMainSubgraph = -1;
inline const Subgraph& SubgraphAt(const Model& model, int64_t index) {
  return index == kMainSubgraph ? model.main : model.referenced[index];
}

// For messages: "main subgraph", "referenced subgraph 2", "operation 7 (CONV_2D)".
std::string SubgraphLabel(int64_t index);
std::string OperationLabel(int32_t index, OperationType type);

// The label of the operation's source, if it has one.
std::string OperationLabel(const Subgraph& subgraph, int32_t index);

// The first byte of a constant operand of a valid model, or null for any other operand.
const std::byte* ConstantData(const Model& model, const Operand& operand);

}  // namespace nnhal
