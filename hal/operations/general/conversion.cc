// CAST, QUANTIZE and DEQUANTIZE. No node has parameters.
//
// CAST converts stored values, and ignores scales and zero points. To an integer type it rounds
// toward zero and saturates, and NaN gives 0.

#include <initializer_list>

#include "hal/operations/families.h"
#include "hal/operations/general/elementwise.h"

namespace nnhal {
namespace {

using namespace spec;  // NOLINT(google-build-using-namespace)

// T is the input and U the output.
TypeTable EveryPair(std::initializer_list<OperandType> inputs,
                    std::initializer_list<OperandType> outputs) {
  TypeTable types;
  for (const OperandType input : inputs) {
    for (const OperandType output : outputs) types.push_back({input, output});
  }
  return types;
}

TypeTable CastTypes() {
  TypeTable types = EveryPair({kF32, kF16, kI32, kQU8}, {kF32, kF16, kI32, kQU8});
  for (const OperandType type :
       {kB8, kQS8, kTensorQuant8Symm, kTensorQuant16Asymm, kTensorQuant16Symm}) {
    types.push_back({type, type});
  }
  return types;
}

}  // namespace

OperationFamily ConversionOperations() {
  constexpr Port kOutput = Data("output", kU);
  return {
      UnaryOperation(OperationType::kCast, "CAST", CastTypes(), kOutput),
      UnaryOperation(OperationType::kQuantize, "QUANTIZE", EveryPair({kF32, kF16}, {kQU8, kQS8}),
                     kOutput),
      UnaryOperation(OperationType::kDequantize, "DEQUANTIZE",
                     EveryPair({kQU8, kQS8, kTensorQuant8Symm, kQPerChannel}, {kF32, kF16}),
                     kOutput.Rank(1, 4)),
  };
}

}  // namespace nnhal
