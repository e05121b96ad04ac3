// The form that passes rewrite and backends compile: general operations in a straight line, with
// every parameter decoded and checked. Control flow stays with the driver.
#pragma once

#include <any>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "hal/graph/tensor_type.h"
#include "hal/model/activation.h"
#include "hal/model/extension.h"
#include "hal/model/operand_info.h"
#include "hal/model/operation_type.h"
#include "hal/operations/op.h"

namespace nnhal {

class SizeTable;
struct SourceNode;

using TensorId = int32_t;
inline constexpr TensorId kNoTensor = -1;

struct Tensor : TensorType {
  // The bytes of a constant, or null. The pointer keeps them alive. They may lie in a client's
  // memory, so an index among them must be read once and checked afterwards.
  std::shared_ptr<const std::byte> constant;

  // The operand as the model declared it, for a backend that wants BackendInfo::wants_sent_form.
  // Null if a pass made the tensor.
  std::shared_ptr<const OperandInfo> sent;

  // Bit i is set if the size of axis i was open. The model is then compiled again for other sizes
  // of it, so a backend that is slow to build a kernel should not tie one to this size.
  uint32_t open_axes = 0;
};

// An operation as the model gave it.
struct SentOperation {
  struct Parameter {
    int32_t position = 0;   // In the operation's list of inputs.
    std::string_view name;  // In the operation table.
    OperandInfo info;
    std::shared_ptr<const std::byte> value;  // A private copy. Null if omitted, or not yet known.
  };

  OperationType type = OperationType::kAdd;

  // In order. The node's inputs fill the positions between them, as OperationSpec::swaps_inputs
  // says.
  std::vector<Parameter> parameters;
};

// One operation. At least one of its outputs has elements; inputs may be empty.
struct Node {
  Op op = Op::kAdd;

  // The data inputs, in the order that the operation's family describes. An omitted one is
  // kNoTensor. Parameters are not among them. A vendor's operation has all its inputs here.
  std::vector<TensorId> inputs;
  std::vector<TensorId> outputs;

  // Clamps the first output. Only operations that take an activation have one.
  Activation activation = Activation::kNone;

  // The parameter struct that the operation's family declares in hal/operations/, if any.
  std::any parameters;

  // The operations of the source subgraph that became this node. The first is its own.
  std::vector<int32_t> source_operations;

  double work = 0;  // Roughly how many arithmetic steps it takes.

  // What the model called its operation, such as CONV_2D. Empty if a pass made the node.
  std::string_view source_name;

  // For a vendor's operation, and for a backend that wants it. Null if a pass made the node, or
  // changed more than its activation.
  std::shared_ptr<const SentOperation> sent;

  // That of its own source operation, which may be null.
  std::shared_ptr<const SourceNode> source_node;

  // For people: in commands' names, and in errors.
  std::string_view name() const { return source_name.empty() ? NameOf(op) : source_name; }
  std::string Label() const;       // "operation 7 (CONV_2D)", or the file's node.
  std::string FaultLabel() const;  // For a failure that the run's inputs have caused.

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

  // What the open sizes among the tensors' dimensions stand for. Null if there are none, as in
  // every graph that a backend compiles.
  std::shared_ptr<SizeTable> sizes;
};

// How many times each tensor is read, counting a place among the graph's outputs as one.
std::vector<int32_t> CountReads(const Graph& graph);

// The nodes at both ends of each tensor, for a backend that groups neighbors into one command. The
// graph outlives it, unchanged.
class Links {
 public:
  explicit Links(const Graph& graph);

  // Each is null unless one node reads the tensor, once, and the graph does not give it out.
  const Node* SoleReader(TensorId id) const { return links_[id].reader; }
  const Node* WriterForOne(TensorId id) const { return links_[id].writer; }

 private:
  struct Link {
    const Node* writer = nullptr;
    const Node* reader = nullptr;
  };
  std::vector<Link> links_;
};

}  // namespace nnhal
