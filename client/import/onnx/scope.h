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
#include "client/import/onnx/source.h"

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

  // For a graph in an attribute of one of this scope's nodes. `model` is this one's or a subgraph.
  // It sees none of this scope's names, so the caller binds those that the graph captures.
  absl::StatusOr<Scope> Nested(PartialModel& model) const;

  PartialModel& model() const { return model_; }
  Budget& budget() const { return budget_; }
  Emitter emitter() const { return {model_, budget_}; }

  // A name may stand for an error, which whoever reads it then gets.
  void Bind(std::string_view name, absl::StatusOr<Value> value);
  absl::StatusOr<Value> Read(std::string_view name) const;

  // Binds those whose names are not yet bound.
  void AddInitializers(const Graph& graph);

  // If it fails, the model and the names are as they were. The error does not name the node.
  absl::Status AddNode(const Node& node);

  // Lowers the whole graph on these inputs, and gives its outputs.
  absl::StatusOr<std::vector<Value>> Call(const Graph& graph, std::span<const Value> inputs);

 private:
  absl::Status Lower(const Node& node, std::vector<Value>& outputs);
  absl::StatusOr<std::vector<Value>> CallFunction(const Function& function,
                                                  std::span<const Value> inputs,
                                                  Attributes attributes) const;
  Attributes Resolve(const Node& node) const;

  const Source& source_;
  const Opsets* opsets_;
  PartialModel& model_;
  Budget& budget_;
  int depth_ = 0;
  std::shared_ptr<const Attributes> arguments_;  // Of the function that it is in, if any.
  std::shared_ptr<const SourceNode> caller_;     // The main graph's node that it is part of.
  std::unordered_map<std::string_view, absl::StatusOr<Value>> values_;
};

}  // namespace nnhal::onnx
