// The comparisons, the logical operations and SELECT. No node has parameters. Quantized elements
// are compared and selected as the real numbers that they stand for.

#include <string_view>

#include "hal/operations/families.h"
#include "hal/operations/general/elementwise.h"

namespace nnhal {
namespace {

using namespace spec;  // NOLINT(google-build-using-namespace)

OperationSpec Comparison(OperationType type, std::string_view name, Op op) {
  return BinaryOperation(type, name, op, {{kF32}, {kF16}, {kQU8}, {kQS8}, {kI32}, {kB8}},
                         Data("output", kB8));
}

// NNAPI's SELECT does not broadcast.
absl::Status ResolveSelect(Resolver& resolver) {
  if (resolver.is_built_in()) {
    Dimensions shape;
    for (const Argument& input : resolver.inputs()) {
      NNHAL_ASSIGN_OR_RETURN(shape, resolver.sizes().Broadcast(shape, input.info->dimensions));
    }
    resolver.SetOutputShape(std::move(shape));
    return absl::OkStatus();
  }
  NNHAL_RETURN_IF_ERROR(resolver.ExpectShape("if_true", resolver.Shape("condition")));
  NNHAL_RETURN_IF_ERROR(resolver.ExpectShape("if_false", resolver.Shape("condition")));
  return KeepShape(resolver);
}

}  // namespace

OperationFamily ComparisonOperations() {
  using enum OperationType;
  return {
      Comparison(kEqual, "EQUAL", Op::kEqual),
      Comparison(kNotEqual, "NOT_EQUAL", Op::kNotEqual),
      Comparison(kLess, "LESS", Op::kLess),
      Comparison(kLessEqual, "LESS_EQUAL", Op::kLessEqual),
      Comparison(kGreater, "GREATER", Op::kGreater),
      Comparison(kGreaterEqual, "GREATER_EQUAL", Op::kGreaterEqual),
      BinaryOperation(kLogicalAnd, "LOGICAL_AND", Op::kAnd, {{kB8}}),
      BinaryOperation(kLogicalOr, "LOGICAL_OR", Op::kOr, {{kB8}}),
      UnaryOperation(kLogicalNot, "LOGICAL_NOT", Op::kNot, {{kB8}}),
      {.type = kSelect,
       .name = "SELECT",
       .op = Op::kSelect,
       .types = FloatsQuant8AndInt32(),
       .signatures = {{{Data("condition", kB8), Data("if_true"), Data("if_false")},
                       {Data("output")}}},
       .resolve = ResolveSelect,
       .takes_open_sizes = true},
  };
}

}  // namespace nnhal
