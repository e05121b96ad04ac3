#include "tests/vts/validation/still_valid.h"

#include <algorithm>
#include <initializer_list>

#include "hal/operations/built_in_types.h"
#include "hal/operations/general/control_flow.h"

namespace nnhal::vts {
namespace {

using enum OperandType;
using enum OperationType;

template <typename T>
bool IsAnyOf(T value, std::initializer_list<T> choices) {
  return std::ranges::find(choices, value) != choices.end();
}

bool IsFloat(OperandType type) { return IsAnyOf(type, {kTensorFloat32, kTensorFloat16}); }
bool IsAsymmetric8(OperandType type) {
  return IsAnyOf(type, {kTensorQuant8Asymm, kTensorQuant8AsymmSigned});
}
bool IsNumeric(OperandType type) {
  return IsFloat(type) || IsAsymmetric8(type) || type == kTensorInt32;
}

// A convolution with implicit padding, a layout and dilations has as many inputs as one with
// explicit padding alone. The two differ only in whether the third from the end is a BOOL or an
// INT32.
bool SwitchesPadding(const Operation& operation, size_t position, OperandType type) {
  const size_t count = operation.inputs.size();
  return ((operation.type == kConv2d && count == 10) ||
          (operation.type == kDepthwiseConv2d && count == 11)) &&
         position == count - 3 && IsAnyOf(type, {kBool, kInt32});
}

// Whether an input can take `type` while the operation's other operands keep theirs.
bool InputMayBe(const Operation& operation, size_t position, OperandType type) {
  if (SwitchesPadding(operation, position, type)) return true;
  if (operation.type == built_in::kShape) {
    return IsNumeric(type) || IsAnyOf(type, {kTensorBool8, kTensorQuant16Symm});
  }
  switch (built_in::Narrow(operation.type)) {
    case kLshProjection:
      return position == 1;
    case kCast:
    case kArgmax:
    case kArgmin:
      return position == 0 && IsNumeric(type);
    case kQuantize:
    case kRandomMultinomial:
      return position == 0 && IsFloat(type);
    case kDequantize:
      return IsAsymmetric8(type) || IsAnyOf(type, {kTensorQuant8Symm, kTensorQuant8SymmPerChannel});
    case kConv2d:
    case kDepthwiseConv2d:
    case kGroupedConv2d:
    case kTransposeConv2d:
      return position == 1 && (IsAsymmetric8(type) || type == kTensorQuant8SymmPerChannel);
    case kAxisAlignedBboxTransform:
      return position == 1 && IsAsymmetric8(type);
    case kRank:
      return IsTensor(type);
    default:
      return false;
  }
}

bool OutputMayBe(const Operation& operation, OperandType type) {
  return (operation.type == kCast && IsNumeric(type)) ||
         (built_in::Narrow(operation.type) == kQuantize && IsAsymmetric8(type)) ||
         (operation.type == kDequantize && IsFloat(type));
}

bool HasOptionalOutputs(const Operation& operation) {
  return IsAnyOf(operation.type,
                 {kSplit, kWhile, kUnidirectionalSequenceLstm, kUnidirectionalSequenceRnn,
                  kBidirectionalSequenceLstm, kBidirectionalSequenceRnn});
}

// Whether each place where an operation names `operand` passes its test. True if there is none.
template <typename InputTest, typename OutputTest>
bool EveryUse(const Subgraph& subgraph, int32_t operand, const InputTest& as_input,
              const OutputTest& as_output) {
  for (const Operation& operation : subgraph.operations) {
    for (size_t i = 0; i < operation.inputs.size(); ++i) {
      if (operation.inputs[i] == operand && !as_input(operation, i)) return false;
    }
    if (std::ranges::count(operation.outputs, operand) > 0 && !as_output(operation)) return false;
  }
  return true;
}

}  // namespace

bool MayRetype(const Subgraph& subgraph, int32_t operand, OperandType type) {
  return type != OperandType::kSubgraph &&
         EveryUse(
             subgraph, operand,
             [type](const Operation& operation, size_t i) {
               return InputMayBe(operation, i, type);
             },
             [type](const Operation& operation) { return OutputMayBe(operation, type); });
}

bool MayDelete(const Subgraph& subgraph, int32_t operand) {
  return EveryUse(subgraph, operand, MayDropInput, HasOptionalOutputs);
}

bool MayDropInput(const Operation& operation, size_t position) {
  const size_t count = operation.inputs.size();
  const auto is_last_of = [&](std::initializer_list<size_t> counts) {
    return position + 1 == count && IsAnyOf(count, counts);
  };
  switch (built_in::Narrow(operation.type)) {
    case kConcatenation:
      return count > 2 && position + 1 < count;
    case kPack:
      return count > 2 && position > 0;
    case kConv2d:
    case kAveragePool2d:
    case kMaxPool2d:
    case kL2Pool2d:
      return is_last_of({8, 11});
    case kDepthwiseConv2d:
      return is_last_of({9, 12});
    case kSpaceToDepth:
    case kDepthToSpace:
    case kBatchToSpaceNd:
    case kSoftmax:
      return is_last_of({3});
    case kSpaceToBatchNd:
      return is_last_of({4});
    case kL2Normalization:
      return is_last_of({2});
    case kLocalResponseNormalization:
      return is_last_of({6});
    case kResizeBilinear:
      return position >= 3;
    case kResizeNearestNeighbor:
      return position >= 3 && count >= 5;
    default:
      return false;
  }
}

// Only an optional axis is an INT32 on its own at the end of a list.
bool MayAppendInput(const Operation& operation) {
  const size_t count = operation.inputs.size();
  return (operation.type == kL2Normalization && count == 1) ||
         (operation.type == kSoftmax && count == 2) ||
         (operation.type == kLocalResponseNormalization && count == 5);
}

// A loop's first state-only value can become a result.
bool MayAppendOutput(const Model& model, const Operation& operation) {
  if (operation.type != kWhile) return false;
  const Subgraph& body = model.referenced[WhileOperands::Of(model.main, operation).body_subgraph];
  const size_t next = operation.outputs.size();
  return next < body.outputs.size() && body.operands[body.outputs[next]].type == kInt32;
}

}  // namespace nnhal::vts
