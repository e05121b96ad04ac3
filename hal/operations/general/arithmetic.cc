// Elementwise arithmetic. No node has parameters.
//
// Int32 results wrap in two's complement. Int32 DIV rounds toward minus infinity, and x / 0 is 0.

#include <string_view>
#include <utility>

#include "hal/operations/families.h"
#include "hal/operations/general/elementwise.h"

namespace nnhal {
namespace {

using namespace spec;  // NOLINT(google-build-using-namespace)

TypeTable FloatsAndInt32() { return {{kF32}, {kF16}, {kI32}}; }

absl::Status CheckProductScale(const Arguments& arguments) {
  const OperandInfo& output = arguments.Output();
  const float product = arguments.Input("a").scale * arguments.Input("b").scale;
  if (!IsQuantized(output.type) || output.scale > product) return absl::OkStatus();
  return InvalidArgument("output must have a scale above the product of the inputs' scales, ",
                         product, ", got ", output.scale);
}

absl::Status ResolveWithActivation(Resolver& resolver) {
  NNHAL_RETURN_IF_ERROR(resolver.ReadActivation());
  if (const int64_t code = resolver.Int(kActivation.name);
      code != 0 && resolver.Output().type == kI32) {
    return InvalidArgument("activation must be 0 for ", kI32, ", got ", code);
  }
  return ResolveBroadcast(resolver);
}

OperationSpec BinaryWithActivation(OperationType type, std::string_view name, TypeTable types,
                                   decltype(OperationSpec::check) check = nullptr) {
  return {.type = type,
          .name = name,
          .types = std::move(types),
          .signatures = {{{Data("a").Rank(1, 4), Data("b").Rank(1, 4), kActivation},
                          {Data("output").Rank(1, 4)}}},
          .check = check,
          .resolve = ResolveWithActivation};
}

}  // namespace

OperationFamily ArithmeticOperations() {
  using enum OperationType;
  return {
      BinaryWithActivation(kAdd, "ADD", FloatsQuant8AndInt32()),
      BinaryWithActivation(kSub, "SUB", FloatsQuant8AndInt32()),
      BinaryWithActivation(kMul, "MUL", FloatsQuant8AndInt32(), CheckProductScale),
      BinaryWithActivation(kDiv, "DIV", FloatsAndInt32()),
      BinaryOperation(kPow, "POW", Floats()),
      BinaryOperation(kMaximum, "MAXIMUM", FloatsQuant8AndInt32()),
      BinaryOperation(kMinimum, "MINIMUM", FloatsQuant8AndInt32()),
      UnaryOperation(kAbs, "ABS", FloatsAndInt32()),
      UnaryOperation(kNeg, "NEG", FloatsAndInt32()),
      UnaryOperation(kExp, "EXP", Floats()),
      UnaryOperation(kLog, "LOG", Floats()),
      UnaryOperation(kSqrt, "SQRT", Floats()),
      UnaryOperation(kRsqrt, "RSQRT", FloatsAndQuant8()),
      UnaryOperation(kSin, "SIN", Floats()),
      UnaryOperation(kFloor, "FLOOR", Floats(), Data("output").Rank(1, 4)),
  };
}

}  // namespace nnhal
