#include "hal/operations/general/activations.h"

#include "hal/operations/built_in_types.h"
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

absl::Status ResolveGelu(Resolver& resolver) {
  resolver.SetParameters(GeluParameters{resolver.Bool("approximate")});
  return KeepShape(resolver);
}

template <Activation kRange>
OperationSpec Clamp(OperationType type, std::string_view name) {
  OperationSpec spec =
      UnaryOperation(type, name, Op::kClamp, FloatsAndQuant8(), kOutput.KeepsQuantization());
  spec.resolve = [](Resolver& resolver) {
    resolver.SetActivation(kRange);
    return KeepShape(resolver);
  };
  return spec;
}

}  // namespace

OperationFamily ActivationOperations() {
  using enum OperationType;
  return {
      Clamp<Activation::kRelu>(kRelu, "RELU"),
      Clamp<Activation::kRelu1>(kRelu1, "RELU1"),
      Clamp<Activation::kRelu6>(kRelu6, "RELU6"),
      UnaryOperation(kLogistic, "LOGISTIC", Op::kLogistic, FloatsAndQuant8(), kOutput,
                     CheckLogistic),
      UnaryOperation(kTanh, "TANH", Op::kTanh, FloatsAndQuant8(), kOutput, CheckTanh),
      UnaryOperation(kHardSwish, "HARD_SWISH", Op::kHardSwish, FloatsAndQuant8()),
      {.type = kElu,
       .name = "ELU",
       .op = Op::kElu,
       .types = FloatsWithScalar(),
       .signatures = {{{Data("input"), Parameter("alpha", kU)}, {Data("output")}}},
       .resolve = ResolveElu,
       .takes_open_sizes = true},
      {.type = kPrelu,
       .name = "PRELU",
       .op = Op::kPrelu,
       .types = FloatsAndQuant8(),
       .signatures = {{{Data("input"), Data("alpha")}, {Data("output")}}},
       .resolve = ResolveBroadcast,
       .takes_open_sizes = true},
      {.type = built_in::kGelu,
       .name = "GELU",
       .op = Op::kGelu,
       .types = AllFloats() + Quant8(),
       .signatures = {{{Data("input"), Parameter("approximate", kBool)}, {Data("output")}}},
       .resolve = ResolveGelu,
       .takes_open_sizes = true},
      UnaryOperation(built_in::kSilu, "SILU", Op::kSilu, AllFloats()),
  };
}

}  // namespace nnhal
