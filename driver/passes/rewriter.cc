#include "driver/passes/rewriter.h"

#include <algorithm>
#include <exception>
#include <utility>

#include "driver/passes/evaluate.h"
#include "hal/base/checkpoint.h"
#include "hal/graph/constant_bytes.h"
#include "hal/model/elements.h"
#include "hal/operations/general/conversion.h"
#include "hal/operations/general/rearrangement.h"

namespace nnhal::driver {
namespace {

// The heir's own operation stays first. Appending the shorter list keeps a long chain linear.
void Inherit(std::vector<int32_t>& heir, std::vector<int32_t> more) {
  if (heir.size() < more.size()) {
    heir.swap(more);
    if (!more.empty()) std::swap(heir.front(), more.front());
  }
  heir.insert(heir.end(), more.begin(), more.end());
}

void RemoveRepeats(std::vector<int32_t>& operations) {
  if (operations.size() < 2) return;
  const int32_t own = operations.front();
  std::erase(operations, own);
  std::ranges::sort(operations);
  operations.erase(std::unique(operations.begin(), operations.end()), operations.end());
  operations.insert(operations.begin(), own);
}

}  // namespace

// A backend sees the node alone, since its answer may take time in the size of the graph.
absl::Status CheckSupport(const Backend& backend, const Node& node,
                          absl::FunctionRef<const Tensor&(TensorId)> tensor) {
  Checkpoint(500);
  Graph alone = {.nodes = {node}};
  bool is_open = false;
  for (std::vector<TensorId>* ids : {&alone.nodes[0].inputs, &alone.nodes[0].outputs}) {
    for (TensorId& id : *ids) {
      if (id == kNoTensor) continue;
      Tensor& copy = alone.tensors.emplace_back(tensor(id));
      is_open = is_open || HasOpenSize(copy.dimensions);
      std::ranges::replace_if(copy.dimensions, IsOpen, 0);
      id = static_cast<TensorId>(alone.tensors.size() - 1);
      if (ids == &alone.nodes[0].inputs && copy.constant == nullptr) alone.inputs.push_back(id);
    }
  }
  alone.outputs = alone.nodes[0].outputs;
  return is_open ? backend.SupportsUnresolved(alone, alone.nodes[0])
                 : backend.Supports(alone, alone.nodes[0]);
}

Rewriter::Rewriter(Graph& graph, const PassTarget& target)
    : graph_(graph), target_(target), sizes_(graph.sizes != nullptr ? *graph.sizes : all_known_) {
  const std::vector<int32_t> reads = CountReads(graph);
  for (size_t id = 0; id < reads.size(); ++id)
    tensors_[AddTensor(std::move(graph.tensors[id]))].reads = reads[id];
  for (const TensorId id : graph.outputs) tensors_[id].is_output = true;
  for (Node& node : graph.nodes) {
    Checkpoint(100);
    ops_.set(static_cast<size_t>(node.op));
    const auto position = nodes_.insert(nodes_.end(), std::move(node));
    for (const TensorId id : position->outputs) tensors_[id].writer = position;
  }
}

Rewriter::~Rewriter() {
  if (std::uncaught_exceptions() > 0) return;  // Nobody will look at the graph.
  graph_.tensors.clear();
  graph_.nodes.clear();
  graph_.tensors.reserve(tensors_.size());
  graph_.nodes.reserve(nodes_.size());
  for (Entry& entry : tensors_) graph_.tensors.push_back(std::move(entry.tensor));
  for (Node& node : nodes_) {
    RemoveRepeats(node.source_operations);
    graph_.nodes.push_back(std::move(node));
  }
}

void Rewriter::Replace(const Pattern& pattern, Build build) {
  if ((pattern.needs() & ~ops_).any()) return;
  Sweep([&](const Node& node) {
    TensorId result = kNoTensor;
    pattern.Match(*this, node.outputs[0], [&] {
      pending_.clear();
      result = build(node);
      return result != kNoTensor;
    });
    return result;
  });
}

void Rewriter::ReplaceEach(Build build) { Sweep(build); }

void Rewriter::Sweep(absl::FunctionRef<TensorId(const Node&)> build) {
  has_replacements_ = false;
  for (auto next = nodes_.begin(); next != nodes_.end();) {
    Checkpoint(100);
    const auto position = next++;
    for (size_t i = 0; has_replacements_ && i < position->inputs.size(); ++i) {
      TensorId& id = position->inputs[i];
      if (id != kNoTensor && tensors_[id].replacement != kNoTensor) id = tensors_[id].replacement;
    }
    if (!IsRewritable(*position)) continue;
    current_ = &*position;
    const size_t tensor_count = tensors_.size();
    const TensorId result = build(*position);
    if (result == kNoTensor || !Commit(position, result)) tensors_.resize(tensor_count);
    pending_.clear();
  }
  current_ = nullptr;
}

bool Rewriter::IsRewritable(const Node& node) const {
  const auto is_empty = [&](TensorId id) {
    return id != kNoTensor && std::ranges::count(shape(id), 0) > 0;
  };
  return node.outputs.size() == 1 &&
         (!has_empty_tensors_ || std::ranges::none_of(node.inputs, is_empty));
}

bool Rewriter::Commit(Position old, TensorId result) {
  const TensorId output = old->outputs[0];
  result = Reshape(result, shape(output));
  if (pending_.empty() || pending_.back().outputs[0] != result) {
    pending_.clear();
    // A graph's output needs a node to write it.
    if (tensors_[output].is_output) {
      if (old->op == Op::kReshape && old->inputs[0] == result) return false;
      Emit({.op = Op::kReshape, .inputs = {result}}, tensor(output));
    }
  }
  if (!pending_.empty()) pending_.back().outputs[0] = output;
  if (!std::ranges::all_of(pending_, [&](const Node& node) { return Supports(node); }))
    return false;

  Node* heir = nullptr;
  if (pending_.empty()) {
    tensors_[result].reads += std::exchange(tensors_[output].reads, 0);
    tensors_[output].replacement = result;
    has_replacements_ = true;
    if (tensors_[result].writer) heir = &**tensors_[result].writer;
  }
  tensors_[output].writer.reset();
  while (!pending_.empty()) {
    const auto position = pending_.begin();
    nodes_.splice(old, pending_, position);
    ops_.set(static_cast<size_t>(position->op));
    for (const TensorId id : position->inputs) {
      if (id != kNoTensor) ++tensors_[id].reads;
    }
    tensors_[position->outputs[0]].writer = position;
    if (position->source_operations.empty() && !old->source_operations.empty()) {
      position->source_operations = {old->source_operations.front()};
    }
    if (position->source_node == nullptr) position->source_node = old->source_node;
    if (heir == nullptr || position->work >= heir->work) heir = &*position;
  }
  Drop(old, heir);
  return true;
}

void Rewriter::Drop(Position first, Node* heir) {
  for (std::vector<Position> unread = {first}; !unread.empty();) {
    const Position position = unread.back();
    unread.pop_back();
    for (const TensorId id : position->inputs) {
      if (id == kNoTensor || --tensors_[id].reads > 0 || !tensors_[id].writer) continue;
      const Position writer = *tensors_[id].writer;
      const auto is_read = [&](TensorId output) { return reads(output) > 0; };
      if (&*writer == heir || std::ranges::any_of(writer->outputs, is_read)) continue;
      for (const TensorId output : writer->outputs) tensors_[output].writer.reset();
      unread.push_back(writer);
    }
    if (heir != nullptr) Inherit(heir->source_operations, std::move(position->source_operations));
    nodes_.erase(position);
  }
}

bool Rewriter::Supports(const Node& node) const {
  return CheckSupport(target_.backend, node,
                      [&](TensorId id) -> const Tensor& { return tensor(id); })
      .ok();
}

const Node* Rewriter::Writer(TensorId id) const {
  const Node* node = AnyWriter(id);
  return node != nullptr && (node == current_ || node->activation == Activation::kNone) ? node
                                                                                        : nullptr;
}

const Node* Rewriter::Writer(TensorId id, Op op) const {
  const Node* node = Writer(id);
  return node != nullptr && node->op == op && IsRewritable(*node) ? node : nullptr;
}

std::optional<double> Rewriter::ScalarValue(TensorId id) const {
  const Tensor& scalar = tensor(id);
  if (scalar.constant == nullptr || !IsFloat(scalar.element) || scalar.element_count() != 1)
    return std::nullopt;
  return LoadElement(scalar.element, scalar.constant.get(), 0);
}

std::shared_ptr<const std::byte> Rewriter::Compute(Node node, std::vector<Tensor> inputs,
                                                   const TensorType& output) const {
  if (target_.folder == nullptr) return nullptr;
  Graph graph = {.tensors = std::move(inputs)};
  node.inputs.clear();
  for (TensorId id = 0; id < std::ssize(graph.tensors); ++id) node.inputs.push_back(id);
  graph.outputs = node.outputs = {static_cast<TensorId>(graph.tensors.size())};
  graph.tensors.push_back({output});
  graph.nodes.push_back(std::move(node));
  const auto bytes = std::make_shared<std::vector<std::byte>>(output.byte_size());
  const std::span<std::byte> place = *bytes;
  if (!Evaluate(graph, *target_.folder, {&place, 1}).ok()) return nullptr;
  return {bytes, bytes->data()};
}

TensorId Rewriter::AddTensor(Tensor tensor) {
  Checkpoint(50);
  elements_.set(static_cast<size_t>(tensor.element));
  has_empty_tensors_ = has_empty_tensors_ || std::ranges::count(tensor.dimensions, 0) > 0;
  tensors_.push_back({std::move(tensor)});
  return static_cast<TensorId>(tensors_.size() - 1);
}

TensorId Rewriter::Emit(Node node, TensorType output) {
  if (node.work == 0 && !HasOpenSize(output.dimensions))
    node.work = static_cast<double>(output.element_count());
  node.outputs = {AddTensor({std::move(output)})};
  return pending_.emplace_back(std::move(node)).outputs[0];
}

TensorId Rewriter::Elementwise(Op op, std::vector<TensorId> inputs) {
  TensorType output = tensor(inputs.back());
  for (const TensorId id : inputs) {
    // Only a graph with open sizes that no run can satisfy has shapes that do not broadcast.
    output.dimensions = sizes_.Broadcast(output.dimensions, shape(id)).value_or(output.dimensions);
  }
  return Emit({.op = op, .inputs = std::move(inputs)}, std::move(output));
}

TensorId Rewriter::Scalar(ElementType element, double value) {
  std::byte bytes[sizeof(double)] = {};
  StoreElement(element, bytes, 0, value);
  return AddTensor({{element}, CopyOfBytes(bytes, sizeof(bytes))});
}

TensorId Rewriter::Zeros(TensorType type) {
  const auto bytes = std::make_shared<std::vector<std::byte>>(type.byte_size());
  return AddTensor({std::move(type), {bytes, bytes->data()}});
}

TensorId Rewriter::Bias(std::vector<int32_t> values) {
  TensorType type = {ElementType::kInt32, {std::ssize(values)}};
  if (!Spend(bias_budget_, type.byte_size())) return kNoTensor;
  const auto owner = std::make_shared<const std::vector<int32_t>>(std::move(values));
  return AddTensor({std::move(type), {owner, std::as_bytes(std::span(*owner)).data()}});
}

bool Rewriter::Spend(int64_t& budget, int64_t bytes) {
  if (bytes > budget) return false;
  if (ConstantCharges* const charges = target_.charges) {
    absl::StatusOr<Charge> charge = charges->memory.Take(bytes);
    charges->status.Update(charge.status());
    if (!charge.ok()) return false;
    charges->taken.push_back(*std::move(charge));
  }
  budget -= bytes;
  return true;
}

TensorId Rewriter::NewConstant(TensorType type, absl::FunctionRef<void(std::byte*)> fill) {
  if (!SpendOnConstant(type.byte_size())) return kNoTensor;
  const std::shared_ptr<std::byte[]> bytes =
      std::make_unique_for_overwrite<std::byte[]>(type.byte_size());
  fill(bytes.get());
  return AddTensor({std::move(type), {bytes, bytes.get()}});
}

TensorId Rewriter::JoinConstants(const std::vector<TensorId>& parts, int axis) {
  TensorType whole = tensor(parts[0]);
  whole.dimensions[axis] = 0;
  for (const TensorId id : parts) whole.dimensions[axis] += shape(id)[axis];
  if (!SpendOnConstant(whole.byte_size())) return kNoTensor;
  const auto bytes = std::make_shared<std::vector<std::byte>>();
  bytes->reserve(whole.byte_size());
  const int64_t rows = ElementCount(std::span(whole.dimensions).first(axis));
  for (int64_t row = 0; row < rows; ++row) {
    for (const TensorId id : parts) {
      const int64_t length = tensor(id).byte_size() / rows;
      const std::byte* start = tensor(id).constant.get() + row * length;
      ForEachChunk(length, 1, [&](int64_t first, int64_t end) {
        bytes->insert(bytes->end(), start + first, start + end);
      });
    }
  }
  return AddTensor({std::move(whole), {bytes, bytes->data()}});
}

TensorId Rewriter::EmitOrFold(Node node, const TensorType& output) {
  const Tensor& input = tensor(node.inputs[0]);
  if (input.constant != nullptr && !HasOpenSize(output.dimensions) &&
      SpendOnConstant(output.byte_size())) {
    if (std::shared_ptr<const std::byte> value = Compute(node, {input}, output)) {
      return AddTensor({output, std::move(value)});
    }
  }
  return Emit(std::move(node), output);
}

TensorId Rewriter::Reshape(TensorId x, Dimensions shape) {
  const Tensor& input = tensor(x);
  if (input.dimensions == shape) return x;
  // With open sizes, only a run shows whether a model's reshape keeps the count.
  if (input.constant != nullptr && sizes_.Product(shape) == input.element_count())
    return AddTensor({input.WithShape(std::move(shape)), input.constant});
  return Emit({.op = Op::kReshape, .inputs = {x}}, input.WithShape(std::move(shape)));
}

TensorId Rewriter::Transpose(TensorId x, const Dimensions& permutation) {
  if (std::ranges::is_sorted(permutation)) return x;
  const Tensor& input = tensor(x);
  Dimensions shape = Permuted(input.dimensions, permutation);
  if (input.constant != nullptr && MovesNothing(input.dimensions, permutation))
    return Reshape(x, std::move(shape));
  return EmitOrFold(
      {.op = Op::kTranspose, .inputs = {x}, .parameters = TransposeParameters{permutation}},
      input.WithShape(std::move(shape)));
}

TensorId Rewriter::Cast(TensorId x, ElementType element) {
  if (tensor(x).element == element) return x;
  return EmitOrFold({.op = Op::kCast, .inputs = {x}, .parameters = CastParameters()},
                    {element, shape(x)});
}

Dimensions Permuted(const Dimensions& shape, const Dimensions& permutation) {
  Dimensions result;
  for (const int64_t axis : permutation) result.push_back(shape[axis]);
  return result;
}

bool MovesNothing(const Dimensions& shape, const Dimensions& permutation) {
  Dimensions order;
  for (const int64_t axis : permutation) {
    if (shape[axis] != 1) order.push_back(axis);
  }
  return std::ranges::is_sorted(order);
}

}  // namespace nnhal::driver
