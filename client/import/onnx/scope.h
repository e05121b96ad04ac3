// Lowers the nodes of one graph into a model, and knows which operand each name stands for.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "client/import/common/emitter.h"
#include "client/import/onnx/node_queue.h"
#include "client/import/onnx/source.h"

namespace nnhal::importer {
class Region;
}

namespace nnhal::onnx {

using importer::Budget;
using importer::Emitter;
using importer::PartialModel;

// What a name stands for. A tensor has a plain type, as in ONNX, and never a quantized one.
struct Value {
  bool is_given() const { return operand.index >= 0 || sequence != nullptr; }

  OperandId operand;
  // In its place, a sequence whose length is known while importing.
  std::shared_ptr<const std::vector<OperandId>> sequence;
};

Value SequenceOf(std::vector<OperandId> tensors);

// A node's attributes, with the references of a function resolved.
using Attributes = std::map<std::string_view, const Attribute::Value*>;

// A constant that borrows the tensor's bytes.
absl::StatusOr<OperandId> AddConstant(Emitter& to, const Tensor& tensor);

// The names that it is given outlive it, and so do its arguments.
class Scope {
 public:
  // Of the main graph.
  Scope(const Source& source, PartialModel& model, Budget& budget)
      : source_(source), opsets_(&source.opsets), model_(model), budget_(budget) {}

  // These two see this scope's names. The first is for a graph in an attribute of one of its nodes.
  // The second goes on with this scope's graph, but inside a branch or a loop.
  absl::StatusOr<Scope> Nested() const;
  Scope Inside(importer::Region& region) const;

  PartialModel& model() const { return model_; }
  Budget& budget() const { return budget_; }
  Emitter emitter() const { return {model_, budget_}; }

  // A name may stand for an error, which whoever reads it then gets.
  void Bind(std::string_view name, absl::StatusOr<Value> value);
  absl::StatusOr<Value> Read(std::string_view name) const;

  // Binds those whose names are not yet bound.
  void AddInitializers(const Graph& graph);

  // The nodes after the one that is being added, if the caller takes its nodes from here. An If
  // whose branches give different ranks then takes those that depend on the rank.
  NodeQueue& queue() { return queue_; }

  // If it fails, the model and the names are as they were. The error does not name the node.
  absl::Status AddNode(const Node& node);

  // Lowers the whole graph on these inputs, and gives its outputs.
  absl::StatusOr<std::vector<Value>> Call(const Graph& graph, std::span<const Value> inputs);

 private:
  Scope Child(PartialModel& model) const;
  absl::Status Lower(const Node& node, std::vector<Value>& outputs);
  absl::StatusOr<std::vector<Value>> CallFunction(const Function& function,
                                                  std::span<const Value> inputs,
                                                  Attributes attributes) const;
  Attributes Resolve(const Node& node) const;

  const Source& source_;
  const Opsets* opsets_;
  PartialModel& model_;
  Budget& budget_;
  const Scope* outer_ = nullptr;        // It has the names that this one lacks.
  importer::Region* region_ = nullptr;  // It captures their values, if that has another model.
  NodeQueue queue_;
  int depth_ = 0;
  std::shared_ptr<const Attributes> arguments_;  // Of the function that it is in, if any.
  std::shared_ptr<const SourceNode> caller_;     // The main graph's node that it is part of.
  std::unordered_map<std::string_view, absl::StatusOr<Value>> values_;
};

}  // namespace nnhal::onnx
