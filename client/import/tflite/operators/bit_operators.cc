// These work on the integers that are stored, whatever the tensors' scales.
#include "client/import/tflite/operators/operators.h"
#include "client/import/tflite/tensors.h"
#include "hal/operations/built_in_types.h"
#include "hal/operations/spec.h"

namespace nnhal::tflite {
namespace {

using enum OperationType;

// A boolean is a byte.
OperandInfo PlainEncoding(const OperandInfo& info) {
  return {info.type == spec::kB8 ? spec::kTensorUint8 : TensorTypeOf(ElementTypeOf(info.type))};
}

OperandId StoredInput(NodeLowering& node, size_t i) {
  const OperandId x = node.IntegerInput(i);
  return node.Reinterpret(x, PlainEncoding(node.Info(x)));
}

absl::Status YieldStored(NodeLowering& node, OperandId x) {
  NNHAL_ASSIGN_OR_RETURN(const OperandInfo output, DescribeEncoding(node.OutputTensor()));
  if (PlainEncoding(output).type != node.Info(x).type) {
    return InvalidArgument("the output must be ", node.Info(x).type, ", got ", output.type);
  }
  return node.Yield(node.Reinterpret(x, output));
}

absl::Status Combine(NodeLowering& node) {
  const OperandId a = StoredInput(node, 0);
  return YieldStored(node, node.Binary(node.counterpart(), a, StoredInput(node, 1)));
}

absl::Status And(NodeLowering& node) {
  if (node.InputTensor(0).type != TensorType::kBool) return Combine(node);
  return node.Emit(kLogicalAnd, node.AllInputs());
}

// LiteRT brings the count into range.
absl::Status ShiftRight(NodeLowering& node) {
  const OperandId x = StoredInput(node, 0);
  const auto bits = static_cast<double>(8 * node.Info(x).element_size());
  const OperandId count = Clamp(node, StoredInput(node, 1), 0, bits - 1);
  return YieldStored(node, node.Binary(built_in::kShiftRight, x, count));
}

// The narrow elements that make up a wide one lie along a last axis.
OperandId Bitcast(Emitter& to, OperandId x, const OperandInfo& encoding) {
  const OperandInfo from = to.Info(x);
  const bool leaves_no_axis = from.rank() == 1 && from.element_size() < encoding.element_size();
  return to.Apply(built_in::kBitcast, {x}, leaves_no_axis ? encoding.WithExactShape({}) : encoding);
}

// A complex number is one element of the file and two of the model, so it goes by way of bytes.
OperandId BitcastComplex(NodeLowering& node, OperandId x, const OperandInfo& encoding) {
  const bool from_complex = IsComplex(node.InputTensor(0));
  const bool to_complex = IsComplex(node.OutputTensor());
  const int64_t from = node.Info(x).element_size() * (from_complex ? 2 : 1);
  const int64_t to = encoding.element_size() * (to_complex ? 2 : 1);
  Sizes shape = node.Shape(x);
  if (!node.status().ok()) return {};
  if (from_complex && !shape.empty()) shape.pop_back();
  if (from < to && !shape.empty()) shape.pop_back();
  if (from > to) shape.emplace_back(from / to);
  if (to_complex) shape.emplace_back(2);
  if (encoding.element_size() > 1) shape.emplace_back(encoding.element_size());
  return Bitcast(node, node.Reshape(Bitcast(node, x, {spec::kTensorUint8}), shape), encoding);
}

absl::Status Reinterpret(NodeLowering& node) {
  NNHAL_ASSIGN_OR_RETURN(const OperandInfo output, DescribeEncoding(node.OutputTensor()));
  const OperandId x = StoredInput(node, 0);
  const bool is_complex = IsComplex(node.InputTensor(0)) || IsComplex(node.OutputTensor());
  return YieldStored(node, is_complex ? BitcastComplex(node, x, PlainEncoding(output))
                                      : Bitcast(node, x, PlainEncoding(output)));
}

constexpr OperatorRule kRules[] = {
    {"BITCAST", built_in::kBitcast, Reinterpret},
    {"BITWISE_XOR", built_in::kBitwiseXor, Combine, 2},
    {"RIGHT_SHIFT", built_in::kShiftRight, ShiftRight, 2},
    {"STABLEHLO_AND", built_in::kBitwiseAnd, And, 2},
    {"STABLEHLO_SHIFT_LEFT", built_in::kShiftLeft, Combine, 2},
};

}  // namespace

std::span<const OperatorRule> BitOperators() { return kRules; }

}  // namespace nnhal::tflite
