// What every pass works through. It sweeps over a graph in order, and puts other nodes in the place
// of those that a pattern finds. Nodes that then have no reader are dropped, and the node that took
// over their work inherits their source operations.
#pragma once

#include <any>
#include <bitset>
#include <deque>
#include <list>
#include <optional>
#include <vector>

#include "absl/functional/function_ref.h"
#include "driver/passes/pattern.h"
#include "hal/backend.h"
#include "hal/base/quota.h"
#include "hal/model/size_table.h"

namespace nnhal::driver {

// Pays for the constants that passes make, until the backend has its own copies. A graph for which
// the quota was too small must be dropped, so that what is compiled never depends on a quota.
struct ConstantCharges {
  Quota memory;
  std::vector<Charge> taken;
  absl::Status status;
};

// What a graph is rewritten for.
struct PassTarget {
  const Backend& backend;
  Backend* folder = nullptr;  // Computes tables and new constants.

  // How many bytes of cast, transposed or joined constants a graph may gain. Beyond that, runs do
  // the work.
  int64_t constant_budget = 0;
  ConstantCharges* charges = nullptr;
};

// Whether the backend takes `node`, which need not be among the graph's nodes.
absl::Status CheckSupport(const Backend& backend, const Node& node,
                          absl::FunctionRef<const Tensor&(TensorId)> tensor);

class Rewriter {
 public:
  // It holds the graph's nodes and tensors until it is destroyed. Tensors keep their ids.
  Rewriter(Graph& graph, const PassTarget& target);
  Rewriter(const Rewriter&) = delete;
  Rewriter& operator=(const Rewriter&) = delete;
  ~Rewriter();

  // Gets a node, and returns a tensor with the elements of its result, or kNoTensor to leave it.
  // The shape may differ, and is then restored. Nothing changes unless the backend takes every new
  // node.
  using Build = absl::FunctionRef<TensorId(const Node&)>;

  // Both pass over nodes that have several outputs, or an empty input.
  void Replace(const Pattern& pattern, Build build);
  void ReplaceEach(Build build);

  // Questions. References stay valid while new tensors are added.
  const Tensor& tensor(TensorId id) const { return tensors_[id].tensor; }
  const Dimensions& shape(TensorId id) const { return tensor(id).dimensions; }
  const Tensor& Output(const Node& node) const { return tensor(node.outputs[0]); }
  int32_t reads(TensorId id) const { return tensors_[id].reads; }
  int64_t Count(TensorId id) const { return sizes_.Product(shape(id)); }  // It may be open.
  SizeTable& sizes() const { return sizes_; }
  bool MayHave(Op op) const { return ops_[static_cast<size_t>(op)]; }
  bool MayHave(ElementType element) const { return elements_[static_cast<size_t>(element)]; }
  bool Supports(const Node& node) const;
  const Optimizations& wanted() const { return target_.backend.info().optimizations; }

  const Node* AnyWriter(TensorId id) const {
    return tensors_[id].writer ? &**tensors_[id].writer : nullptr;
  }

  // The node that writes `id`, if a pattern may pass through it: it is the one that is being
  // replaced, or has no activation.
  const Node* Writer(TensorId id) const;
  const Node* Writer(TensorId id, Op op) const;

  // The value of a float constant with one element.
  std::optional<double> ScalarValue(TensorId id) const;

  // What `node` makes of these constants, or null if it cannot be computed now.
  std::shared_ptr<const std::byte> Compute(Node node, std::vector<Tensor> inputs,
                                           const TensorType& output) const;

  // For a Build. Each appends a node, and returns its result.
  TensorId Emit(Node node, TensorType output);
  TensorId Elementwise(Op op, std::vector<TensorId> inputs);  // Encoded as the last input.
  TensorId Scalar(ElementType element, double value);
  TensorId Zeros(TensorType type);
  TensorId AddTensor(Tensor tensor);                         // With no node.
  TensorId EmitOrFold(Node node, const TensorType& output);  // It folds within the budget.

  // The bias of a quantized layer, or kNoTensor. Biases are small and no run can do without them,
  // so they have a budget of their own.
  TensorId Bias(std::vector<int32_t> values);

  // A constant whose bytes `fill` writes, or kNoTensor if that is beyond the budget.
  TensorId NewConstant(TensorType type, absl::FunctionRef<void(std::byte*)> fill);

  // Plain constants side by side along `axis`, or kNoTensor if that is beyond the budget.
  TensorId JoinConstants(const std::vector<TensorId>& parts, int axis);

  // These add no node if nothing would change, and give a constant for a constant if they can.
  TensorId Reshape(TensorId x, Dimensions shape);
  TensorId Transpose(TensorId x, const Dimensions& permutation);
  TensorId Cast(TensorId x, ElementType element);

 private:
  using Position = std::list<Node>::iterator;
  struct Entry {
    Tensor tensor;
    int32_t reads = 0;
    std::optional<Position> writer;
    TensorId replacement = kNoTensor;  // For the readers that the sweep has yet to reach.
    bool is_output = false;
  };

  void Sweep(absl::FunctionRef<TensorId(const Node&)> build);
  bool SpendOnConstant(int64_t bytes) { return Spend(target_.constant_budget, bytes); }
  bool Spend(int64_t& budget, int64_t bytes);
  bool IsRewritable(const Node& node) const;
  bool Commit(Position old, TensorId result);
  void Drop(Position first, Node* heir);

  Graph& graph_;
  PassTarget target_;
  int64_t bias_budget_ = 16 << 20;
  SizeTable all_known_;
  SizeTable& sizes_;
  std::deque<Entry> tensors_;
  std::list<Node> nodes_;
  std::list<Node> pending_;  // Those of the replacement that is being built.
  const Node* current_ = nullptr;

  // These spare a sweep most of its looks at tensors, which in a large graph are cache misses.
  OpSet ops_;
  std::bitset<32> elements_;
  bool has_empty_tensors_ = false;
  bool has_replacements_ = false;  // In this sweep.
};

// Axis i of the result is axis `permutation[i]` of `shape`.
Dimensions Permuted(const Dimensions& shape, const Dimensions& permutation);

// Whether a transpose leaves every element where it is, since it moves only axes of size 1.
bool MovesNothing(const Dimensions& shape, const Dimensions& permutation);

}  // namespace nnhal::driver
