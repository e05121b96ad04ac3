#include "hal/operations/general/activations.h"

#include "hal/operations/families.h"
#include "hal/operations/general/elementwise.h"
#include "hal/operations/general/quantization_rules.h"

namespace nnhal {
namespace {

using namespace spec;  // NOLINT(google-build-using-namespace)

constexpr Port kOutput = Data("output").Rank(1, 4);

absl::Status CheckLogistic(const Arguments& arguments) {
  return CheckOutputQuantization(arguments, 1.0F / 256, 0);
}

absl::Status CheckTanh(const Arguments& arguments) {
  return CheckOutputQuantization(arguments, 1.0F / 128, 128);
}

absl::Status ResolveElu(Resolver& resolver) {
  resolver.SetParameters(EluParameters{resolver.Real("alpha")});
  return KeepShape(resolver);
}

}  // namespace

OperationFamily ActivationOperations() {
  using enum OperationType;
  return {
      UnaryOperation(kRelu, "RELU", FloatsAndQuant8(), kOutput.KeepsQuantization()),
      UnaryOperation(kRelu1, "RELU1", FloatsAndQuant8(), kOutput.KeepsQuantization()),
      UnaryOperation(kRelu6, "RELU6", FloatsAndQuant8(), kOutput.KeepsQuantization()),
      UnaryOperation(kLogistic, "LOGISTIC", FloatsAndQuant8(), kOutput, CheckLogistic),
      UnaryOperation(kTanh, "TANH", FloatsAndQuant8(), kOutput, CheckTanh),
      UnaryOperation(kHardSwish, "HARD_SWISH", FloatsAndQuant8()),
      {.type = kElu,
       .name = "ELU",
       .types = FloatsWithScalar(),
       .signatures = {{{Data("input"), Parameter("alpha", kU)}, {Data("output")}}},
       .resolve = ResolveElu},
      {.type = kPrelu,
       .name = "PRELU",
       .types = FloatsAndQuant8(),
       .signatures = {{{Data("input"), Data("alpha")}, {Data("output")}}},
       .resolve = ResolveBroadcast},
  };
}

}  // namespace nnhal
