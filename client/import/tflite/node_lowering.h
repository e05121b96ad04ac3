// What the lowering of one operator works with.
#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "client/import/common/emitter.h"
#include "client/import/tflite/graph_lowering.h"

namespace nnhal::tflite {

using importer::Clamp;
using importer::Declared;
using importer::IsIndex;
using importer::IsPlainInteger;
using importer::OperandsIn;
using importer::Shaped;
using importer::Size;
using importer::Sizes;
using importer::WithScalar;

// Inputs and outputs are numbered as the source node lists them. A function that gives no status
// keeps its error, and the node is then declined with the first one.
class NodeLowering : public Emitter {
 public:
  // `node` has valid indexes. Each of its inputs is available or left out.
  NodeLowering(GraphLowering& graph, const Node& node, OperationType counterpart)
      : Emitter(graph.model(), graph.budget()),
        graph_(graph),
        node_(node),
        counterpart_(counterpart) {}

  GraphLowering& graph() const { return graph_; }
  const Node& source() const { return node_; }
  const Options& options() const { return node_.options; }

  // The operation that the operator's table entry names.
  OperationType counterpart() const { return counterpart_; }

  size_t input_count() const { return node_.inputs.size(); }
  size_t output_count() const { return node_.outputs.size(); }
  bool HasInput(size_t i) const { return i < input_count() && node_.inputs[i] != kNoTensor; }
  const Tensor& InputTensor(size_t i) const;  // A blank one if it is left out.
  const Tensor& OutputTensor(size_t i = 0) const {
    return graph_.source().tensors[node_.outputs[i]];
  }

  Binding InputBinding(size_t i);
  // A compressed constant, or a tensor with its scales apart, comes as real values in float32.
  OperandId Input(size_t i);
  Inputs AllInputs();

  OperandId NumberInput(size_t i) { return Number(Input(i)); }
  // A compressed constant comes as integers of 8 bits, which may take a copy.
  OperandId IntegerInput(size_t i);
  // Integers that are narrower than int32 become that.
  OperandId IndexInput(size_t i);
  // For a parameter. NNAPI's rules want a constant of rank 0 as [1].
  OperandId ParameterInput(size_t i);
  // As float32. A constant int32 or int64 counts steps of `scales`, or else of its own.
  OperandId RealInput(size_t i, const std::vector<float>& scales = {});

  bool InputHasRank(size_t i) { return HasRank(Input(i)); }
  int InputRank(size_t i) { return Rank(Input(i)); }
  Sizes InputShape(size_t i) { return Shape(Input(i)); }

  // The shape that inference has found. Fails unless it has this rank, is all known and not empty.
  absl::StatusOr<Dimensions> FixedShape(size_t i, size_t rank);

  // The values of a small constant, which must fit int32.
  absl::StatusOr<Dimensions> Ints(size_t i);
  // One integer, which a run may supply.
  Size SizeInput(size_t i);

  // The output's type and quantization, with no shape. It is float32 if the scales are apart.
  OperandInfo OutputInfo(size_t i = 0);
  // The same, with rank 0 if the file says so. It is for where only a run could tell.
  OperandInfo OutputInfoOrScalar();
  Activation FusedActivation();

  // Makes `x` an output of the node. It has the output's type, and is requantized if need be.
  absl::Status Yield(OperandId x, size_t i = 0);
  // The same for a result that was computed in another type.
  absl::Status YieldNumber(OperandId x, size_t i = 0) {
    return Yield(Convert(x, OutputInfo(i)), i);
  }
  void YieldBinding(Binding binding, size_t i) {
    new_bindings_[node_.outputs[i]] = std::move(binding);
  }
  void MarkDetection(size_t i, DetectionRole role, int64_t class_count);

  // Appends the operation that computes all the node's outputs.
  absl::Status Emit(OperationType type, const Inputs& inputs);
  absl::Status Emit(const Inputs& inputs) { return Emit(counterpart_, inputs); }

  // Leaves `x` in the input, if that is a variable.
  void Update(size_t i, OperandId x);

  // Runs `lower`. If that fails, the model is as it was before.
  absl::Status Run(absl::Status (*lower)(NodeLowering&)) &&;

 private:
  OperandInfo StoredOutputInfo(size_t i);
  absl::StatusOr<OperandId> AddConstant(const Tensor& tensor);
  absl::StatusOr<OperandId> AddStored(const Tensor& tensor, OperandInfo info);
  absl::StatusOr<OperandId> AddCompressed(const Tensor& tensor);
  absl::StatusOr<OperandId> AddWidened(const Tensor& tensor);

  GraphLowering& graph_;
  const Node& node_;
  OperationType counterpart_;
  std::map<int32_t, Binding> new_bindings_;  // They reach the graph only if the node is taken.
};

}  // namespace nnhal::tflite
