// Elementwise arithmetic. No node has parameters.
//
// Integer results wrap in two's complement. On integers, DIV rounds toward minus infinity and
// TRUNCATE_DIV toward zero, a divisor of 0 gives 0, and a negative exponent fails the run.
// FLOOR_MOD has the sign of its divisor. MAXIMUM and MINIMUM give NaN if either input is NaN.
// MULTIPLY_ADD is a * b + c, and only a pass makes it.

#include <string_view>
#include <utility>

#include "hal/operations/built_in_types.h"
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
      code != 0 && resolver.Output().type == kI32 && !resolver.is_built_in()) {
    return InvalidArgument("activation must be 0 for ", kI32, ", got ", code);
  }
  return ResolveBroadcast(resolver);
}

OperationSpec BinaryWithActivation(OperationType type, std::string_view name, Op op,
                                   TypeTable types,
                                   decltype(OperationSpec::check) check = nullptr) {
  return {.type = type,
          .name = name,
          .op = op,
          .types = std::move(types),
          .signatures = {{{Data("a").Rank(1, 4), Data("b").Rank(1, 4), kActivation},
                          {Data("output").Rank(1, 4)}}},
          .check = check,
          .resolve = ResolveWithActivation,
          .takes_open_sizes = true};
}

}  // namespace

OperationFamily ArithmeticOperations() {
  using enum OperationType;
  return {
      BinaryWithActivation(kAdd, "ADD", Op::kAdd, FloatsQuant8AndInt32()),
      BinaryWithActivation(kSub, "SUB", Op::kSub, FloatsQuant8AndInt32()),
      BinaryWithActivation(kMul, "MUL", Op::kMul, FloatsQuant8AndInt32(), CheckProductScale),
      BinaryWithActivation(kDiv, "DIV", Op::kDiv, FloatsAndInt32()),
      BinaryOperation(kPow, "POW", Op::kPow, Floats()),
      BinaryOperation(kMaximum, "MAXIMUM", Op::kMaximum, FloatsQuant8AndInt32()),
      BinaryOperation(kMinimum, "MINIMUM", Op::kMinimum, FloatsQuant8AndInt32()),
      UnaryOperation(kAbs, "ABS", Op::kAbs, FloatsAndInt32()),
      UnaryOperation(kNeg, "NEG", Op::kNeg, FloatsAndInt32()),
      UnaryOperation(kExp, "EXP", Op::kExp, Floats()),
      UnaryOperation(kLog, "LOG", Op::kLog, Floats()),
      UnaryOperation(kSqrt, "SQRT", Op::kSqrt, Floats()),
      UnaryOperation(kRsqrt, "RSQRT", Op::kRsqrt, FloatsAndQuant8()),
      UnaryOperation(kSin, "SIN", Op::kSin, Floats()),
      UnaryOperation(kFloor, "FLOOR", Op::kFloor, Floats(), Data("output").Rank(1, 4)),
      UnaryOperation(built_in::kCeil, "CEIL", Op::kCeil, AllFloats()),
      UnaryOperation(built_in::kRound, "ROUND", Op::kRound, AllFloats()),
      UnaryOperation(built_in::kSign, "SIGN", Op::kSign, Numbers()),
      UnaryOperation(built_in::kCos, "COS", Op::kCos, AllFloats()),
      UnaryOperation(built_in::kErf, "ERF", Op::kErf, AllFloats()),
      BinaryOperation(built_in::kAtan2, "ATAN2", Op::kAtan2, AllFloats()),
      BinaryOperation(built_in::kFloorMod, "FLOOR_MOD", Op::kFloorMod, Numbers()),
      BinaryOperation(built_in::kTruncateDiv, "TRUNCATE_DIV", Op::kTruncateDiv, AllIntegers()),
  };
}

}  // namespace nnhal
