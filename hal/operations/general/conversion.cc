#include "hal/operations/general/conversion.h"

#include <initializer_list>

#include "hal/operations/families.h"
#include "hal/operations/general/elementwise.h"

namespace nnhal {
namespace {

using namespace spec;  // NOLINT(google-build-using-namespace)

// T is the input and U the output.
TypeTable CastTypes() {
  const TypeTable numbers = {{kF32}, {kF16}, {kI32}, {kQU8}};
  TypeTable types = EveryPair(numbers, numbers);
  for (const OperandType type :
       {kB8, kQS8, kTensorQuant8Symm, kTensorQuant16Asymm, kTensorQuant16Symm}) {
    types.push_back({type, type});
  }
  return types;
}

absl::Status ResolveCast(Resolver& resolver) {
  if (!resolver.Output().is_tensor()) NNHAL_RETURN_IF_ERROR(resolver.ExpectShape("input", {}));
  resolver.SetParameters(CastParameters{.wraps = resolver.is_built_in()});
  return KeepShape(resolver);
}

}  // namespace

OperationFamily ConversionOperations() {
  constexpr Port kOutput = Data("output", kU);
  return {
      {.type = OperationType::kCast,
       .name = "CAST",
       .op = Op::kCast,
       .types = CastTypes(),
       .signatures = {{{Data("input")}, {kOutput}}},
       .resolve = ResolveCast,
       .takes_open_sizes = true},
      UnaryOperation(OperationType::kQuantize, "QUANTIZE", Op::kConvert,
                     EveryPair(Floats(), Quant8()), kOutput),
      UnaryOperation(OperationType::kDequantize, "DEQUANTIZE", Op::kConvert,
                     EveryPair({{kQU8}, {kQS8}, {kTensorQuant8Symm}, {kQPerChannel}}, Floats()),
                     kOutput.Rank(1, 4)),
  };
}

}  // namespace nnhal
