// The general operations behind NNAPI's. Each shares the operands and shape inference of NNAPI's
// entry, without its limits on ranks and types. A resolve function asks Arguments::is_built_in
// where the two differ further.

#include <algorithm>
#include <initializer_list>

#include "hal/operations/built_in_types.h"
#include "hal/operations/families.h"

namespace nnhal {
namespace {

using namespace spec;  // NOLINT(google-build-using-namespace)
using enum OperationType;

void Generalize(Port& port) {
  const auto* type = std::get_if<OperandType>(&port.type);
  if (type != nullptr && *type == kI32) port.type = AnyIndex{};
  if (port.is_parameter || port.min_rank == port.max_rank) return;
  port.max_rank = kMaxRank;
  if (port.min_rank == 1) port.min_rank = 0;
}

OperationSpec Generalize(OperationSpec spec, const TypeTable& more_types) {
  spec.type = built_in::General(spec.type);
  for (const auto& row : more_types) {
    if (std::ranges::count(spec.types, row) == 0) spec.types.push_back(row);
  }
  for (Signature& signature : spec.signatures) {
    for (Port& port : signature.inputs) Generalize(port);
    for (Port& port : signature.outputs) Generalize(port);
  }
  return spec;
}

// What some take beyond NNAPI's operands.
void Extend(OperationSpec& spec) {
  std::vector<Port>& inputs = spec.signatures[0].inputs;
  switch (built_in::InNnapi(spec.type)) {
    case kDequantize:
      inputs[0] = inputs[0].TakesCompressed();
      break;
    case kL2Normalization:
      inputs.push_back(Parameter("epsilon", kFloat32).Optional());
      break;
    case kReduceSum:
    case kReduceProd:
      inputs.push_back(Parameter("wraps", kBool).Optional());
      break;
    case kGroupedConv2d:
      for (Signature& signature : spec.signatures) {
        signature.inputs.push_back(Parameter("dilation_width").Optional());
        signature.inputs.push_back(Parameter("dilation_height"));
      }
      break;
    default:
      break;
  }
}

// For PAD_V2 and FILL, whose value may also be a tensor with one element.
TypeTable WithValues() {
  TypeTable types = {{kI32, kInt32}};
  for (const auto& row : Movable()) types.push_back({row[0], row[0]});
  return types;
}

}  // namespace

OperationFamily GeneralForms(const OperationFamily& nnapi) {
  OperationFamily general;
  const auto add = [&](std::initializer_list<OperationType> operations, const TypeTable& types) {
    for (const OperationType type : operations) {
      Extend(general.emplace_back(Generalize(nnapi[static_cast<size_t>(type)], types)));
    }
  };
  const TypeTable compressed = {{kTensorInt8},  {kTensorUint8}, {kTensorInt4},
                                {kTensorUint4}, {kTensorInt2},  {kTensorUint2}};

  add({kAdd, kSub, kMul, kDiv, kPow, kMaximum, kMinimum, kAbs, kNeg, kRelu, kRelu1, kRelu6,
       kBatchMatmul},
      Numbers());
  add({kExp, kLog, kSqrt, kRsqrt, kSin, kFloor, kLogistic, kTanh, kHardSwish, kPrelu,
       kL2Normalization},
      AllFloats());
  add({kElu, kSoftmax, kLogSoftmax}, EveryPair(AllFloats(), {{kFloat32}}));
  add({kEqual, kNotEqual, kLess, kLessEqual, kGreater, kGreaterEqual, kSelect}, Movable());
  add({kLogicalAnd, kLogicalOr, kLogicalNot, kReduceAll, kReduceAny, kGroupedConv2d}, {});
  add({kMean, kReduceSum, kReduceProd}, Numbers());
  add({kReduceMax, kReduceMin, kTopkV2}, Numbers() + Quantized());
  add({kArgmax, kArgmin}, Movable());
  add({kReshape, kSqueeze, kExpandDims, kTranspose, kSlice, kStridedSlice, kReverse, kTile, kGather,
       kConcatenation, kPack, kSplit, kMirrorPad},
      Movable());
  add({kPadV2, kFill}, WithValues());
  // A scalar result is for another operation's parameter.
  add({kCast}, EveryPair(Movable(), Movable()) + TypeTable{{kI32, kInt32}});
  add({kQuantize}, EveryPair(AllFloats(), Quantized()));
  add({kDequantize}, EveryPair(Quantized() + compressed + TypeTable{{kQPerChannel}}, AllFloats()));
  return general;
}

}  // namespace nnhal
