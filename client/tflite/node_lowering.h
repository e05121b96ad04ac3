// What the lowering of one operator works with.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "client/model_builder.h"
#include "client/tflite/source_graph.h"
#include "hal/status.h"

namespace nnhal::tflite {

// The operand that holds a source tensor.
struct Binding {
  OperandId operand;
  bool is_scalar = false;  // The source's rank is 0, though the operand's shape is [1].
  bool can_be_output = false;
};

// The model as far as it has been lowered.
struct PartialModel {
  ModelBuilder builder;
  std::vector<std::optional<Binding>> bindings;  // By tensor.
  int64_t derived_bytes = 0;                     // Of constants that the source does not hold.
};

// Inputs are numbered as the source node lists them. A function that gives no status keeps its
// error, as ModelBuilder does, and the node is then declined with the first one.
class NodeLowering {
 public:
  // `node` has valid indexes and an output. Each of its inputs is bound, a constant or left out.
  NodeLowering(const SourceGraph& source, const Node& node, OperationType counterpart,
               PartialModel& model)
      : source_(source), node_(node), counterpart_(counterpart), model_(model) {}

  // The NNAPI operation that the operator's table entry names.
  OperationType counterpart() const { return counterpart_; }
  const Options& options() const { return node_.options; }
  ModelBuilder& builder() { return model_.builder; }

  size_t input_count() const { return node_.inputs.size(); }
  size_t output_count() const { return node_.outputs.size(); }
  bool HasInput(size_t i) const { return i < input_count() && node_.inputs[i] != kNoTensor; }
  const Tensor& InputTensor(size_t i) const { return source_.tensors[node_.inputs[i]]; }
  const Tensor& OutputTensor(size_t i = 0) const { return source_.tensors[node_.outputs[i]]; }

  OperandId Input(size_t i);
  std::vector<OperandOrScalar> AllInputs();
  OperandInfo InputInfo(size_t i) { return builder().Info(Input(i)); }
  bool IsScalar(size_t i);

  // The shape that inference has found, which is empty for a scalar. Fails if it is unknown.
  absl::StatusOr<Dimensions> Shape(size_t i);

  // The values of a small constant.
  absl::StatusOr<std::vector<int32_t>> Ints(size_t i) const;
  absl::StatusOr<int32_t> Int(size_t i) const;

  // The output's type and quantization, with no shape.
  OperandInfo OutputInfo(size_t i = 0);
  Activation FusedActivation();

  // A constant whose elements all have the stored value `value`.
  OperandId Filled(const OperandInfo& info, double value);

  // An operand that lists `shape` for RESHAPE. That of a scalar is [1].
  OperandId ShapeOperand(const Dimensions& shape);

  // Call before taking time or memory that a small file could multiply without bound.
  absl::Status Charge(int64_t bytes);

  // Appends the operation that computes the node's outputs. If NNAPI has it for floats but not for
  // this quantization, it runs between DEQUANTIZE and QUANTIZE. `shape` is for where inference
  // cannot tell.
  absl::Status Emit(OperationType type, const std::vector<OperandOrScalar>& inputs,
                    const Dimensions& shape = {});
  absl::Status Emit(const std::vector<OperandOrScalar>& inputs) {
    return Emit(counterpart_, inputs);
  }

  // Makes a constant the node's only output.
  absl::Status EmitConstant(OperandId constant);

  // Runs `lower`. If that fails, the model is as it was before.
  absl::Status Run(absl::Status (*lower)(NodeLowering&)) &&;

 private:
  absl::Status FirstError() const { return status_.ok() ? model_.builder.status() : status_; }
  const Binding* FindBinding(int32_t tensor) const;
  absl::StatusOr<OperandId> AddConstant(const Tensor& tensor);
  bool CanComputeInFloat() const;
  std::vector<OperandId> ComputeInFloat(OperationType type, std::vector<OperandOrScalar> inputs,
                                        const Dimensions& shape);

  const SourceGraph& source_;
  const Node& node_;
  OperationType counterpart_;
  PartialModel& model_;
  std::map<int32_t, Binding> new_bindings_;  // They reach the model only if the node is taken.
  absl::Status status_;
};

}  // namespace nnhal::tflite
