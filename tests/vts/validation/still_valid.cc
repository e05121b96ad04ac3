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

bool IsGeneral(const Operation& operation) {
  return built_in::InNnapi(operation.type) != operation.type;
}
bool IsMovable(OperandType type) { return IsTensor(type) && type != kTensorQuant8SymmPerChannel; }
bool IsBitcast(OperandType type) { return IsFloat(type) || type == kTensorInt32; }

// Whether an input of a built-in operation holds sizes or positions, as int32 or int64.
bool IsIndex(const Operation& operation, size_t position) {
  if (operation.type == built_in::kGatherNd) return position == 1;
  if (operation.type == built_in::kScatterNd) {
    return position == 0 || (position == 2 && operation.inputs.size() == 3);
  }
  if (IsAnyOf(operation.type,
              {built_in::kRandomBits, built_in::kRandomUniform, built_in::kRandomNormal})) {
    return position == 0;
  }
  if (operation.type == built_in::kUpdateSlice) return position == 2;
  if (!IsGeneral(operation)) return false;
  const OperationType type = built_in::InNnapi(operation.type);
  if (type == kFill) return position == 0;
  if (IsAnyOf(type, {kSlice, kStridedSlice, kGather})) return position > 0;
  return position == 1 &&
         IsAnyOf(type, {kReshape, kSqueeze, kTranspose, kReverse, kTile, kPadV2, kMirrorPad, kMean,
                        kReduceAll, kReduceAny, kReduceMax, kReduceMin, kReduceProd, kReduceSum});
}

// The scalar that NNAPI pairs with a tensor of this type.
bool IsScalarOf(OperandType tensor, OperandType scalar) {
  if (IsFloat(tensor)) return scalar == (tensor == kTensorFloat32 ? kFloat32 : kFloat16);
  return IsNumeric(tensor) && scalar == kInt32;
}

// What a general operation allows of an input beyond NNAPI's. `result` is the type of its output.
bool GeneralInputMayBe(const Operation& operation, size_t position, OperandType type,
                       OperandType result) {
  switch (built_in::InNnapi(operation.type)) {
    case kCast:
    case kArgmax:
    case kArgmin:
      return position == 0 && IsMovable(type);
    case kDequantize:
      return IsQuantized(type);
    case kPadV2:
    case kFill:
      return position + 1 == operation.inputs.size() &&
             (type == result || IsScalarOf(result, type));
    case kElu:
    case kSoftmax:
    case kLogSoftmax:
      return position == 1 && (type == kFloat32 || IsScalarOf(result, type));
    default:
      return false;
  }
}

// Whether an input can take `type` while the operation's other operands keep theirs.
bool InputMayBe(const Operation& operation, size_t position, OperandType type) {
  if (SwitchesPadding(operation, position, type)) return true;
  if (IsAnyOf(operation.type, {built_in::kShape, built_in::kUnique})) {
    return position == 0 && IsMovable(type);
  }
  if (operation.type == built_in::kBitcast) return IsBitcast(type);
  if (type == kTensorInt32 && IsIndex(operation, position)) return true;
  switch (built_in::InNnapi(operation.type)) {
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

bool OutputMayBe(const Operation& operation, size_t position, OperandType type) {
  if (IsAnyOf(operation.type,
              {built_in::kShape, built_in::kWhere, built_in::kUnique, built_in::kRandomBits})) {
    return type == kTensorInt32;
  }
  if (IsAnyOf(operation.type, {built_in::kRandomUniform, built_in::kRandomNormal})) {
    return IsFloat(type);
  }
  if (operation.type == built_in::kBitcast) return IsBitcast(type);
  switch (built_in::InNnapi(operation.type)) {
    case kCast:
      return IsGeneral(operation) ? IsMovable(type) || type == kInt32 : IsNumeric(type);
    case kQuantize:
      return IsGeneral(operation) ? IsMovable(type) && IsQuantized(type) : IsAsymmetric8(type);
    case kDequantize:
      return IsFloat(type);
    case kArgmax:
    case kArgmin:
    case kTopkV2:
      return position + 1 == operation.outputs.size() && type == kTensorInt32;
    default:
      return false;
  }
}

bool HasOptionalOutputs(const Operation& operation, size_t /*position*/) {
  return IsAnyOf(built_in::InNnapi(operation.type),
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
    for (size_t i = 0; i < operation.outputs.size(); ++i) {
      if (operation.outputs[i] == operand && !as_output(operation, i)) return false;
    }
  }
  return true;
}

}  // namespace

bool MayRetype(const Subgraph& subgraph, int32_t operand, OperandType type) {
  const auto as_input = [&](const Operation& operation, size_t i) {
    const OperandType result = subgraph.operands[operation.outputs[0]].type;
    return InputMayBe(operation, i, type) ||
           (IsGeneral(operation) && GeneralInputMayBe(operation, i, type, result));
  };
  const auto as_output = [&](const Operation& operation, size_t i) {
    return OutputMayBe(operation, i, type);
  };
  return type != OperandType::kSubgraph && EveryUse(subgraph, operand, as_input, as_output);
}

bool MayDelete(const Subgraph& subgraph, int32_t operand) {
  return EveryUse(subgraph, operand, MayDropInput, HasOptionalOutputs);
}

bool MayDropInput(const Operation& operation, size_t position) {
  const size_t count = operation.inputs.size();
  const auto is_last_of = [&](std::initializer_list<size_t> counts) {
    return position + 1 == count && IsAnyOf(count, counts);
  };
  // The input to update may pass for a shape.
  if (operation.type == built_in::kScatterNd) return is_last_of({4});
  switch (built_in::InNnapi(operation.type)) {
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
      return is_last_of({2, 3});
    case kLocalResponseNormalization:
      return is_last_of({6});
    case kReduceSum:
    case kReduceProd:
      return count == 4 && position >= 2;
    case kResizeBilinear:
      return position >= 3;
    case kResizeNearestNeighbor:
      return position >= 3 && count >= 5;
    default:
      return false;
  }
}

// Only an optional axis or a scatter's reduction is an INT32 on its own at the end of a list.
bool MayAppendInput(const Operation& operation) {
  const size_t count = operation.inputs.size();
  const OperationType type = built_in::InNnapi(operation.type);
  return (type == built_in::kScatterNd && count == 3) || (type == kL2Normalization && count == 1) ||
         (type == kSoftmax && count == 2) || (type == kLocalResponseNormalization && count == 5);
}

// A loop's first state-only value can become a result.
bool MayAppendOutput(const Model& model, const Operation& operation) {
  if (operation.type != kWhile) return false;
  const Subgraph& body = model.referenced[WhileOperands::Of(model.main, operation).body_subgraph];
  const size_t next = operation.outputs.size();
  return next < body.outputs.size() && body.operands[body.outputs[next]].type == kInt32;
}

}  // namespace nnhal::vts
