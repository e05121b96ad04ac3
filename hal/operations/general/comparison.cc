// The comparisons, the logical operations and SELECT. No node has parameters. Quantized elements
// are compared and selected as the real numbers that they stand for.

#include <string_view>

#include "hal/operations/families.h"
#include "hal/operations/general/elementwise.h"

namespace nnhal {
namespace {

using namespace spec;  // NOLINT(google-build-using-namespace)

OperationSpec Comparison(OperationType type, std::string_view name) {
  return BinaryOperation(type, name, {{kF32}, {kF16}, {kQU8}, {kQS8}, {kI32}, {kB8}},
                         Data("output", kB8));
}

// SELECT does not broadcast.
absl::Status ResolveSelect(Resolver& resolver) {
  NNHAL_RETURN_IF_ERROR(resolver.ExpectShape("if_true", resolver.Shape("condition")));
  NNHAL_RETURN_IF_ERROR(resolver.ExpectShape("if_false", resolver.Shape("condition")));
  return KeepShape(resolver);
}

}  // namespace

OperationFamily ComparisonOperations() {
  using enum OperationType;
  return {
      Comparison(kEqual, "EQUAL"),
      Comparison(kNotEqual, "NOT_EQUAL"),
      Comparison(kLess, "LESS"),
      Comparison(kLessEqual, "LESS_EQUAL"),
      Comparison(kGreater, "GREATER"),
      Comparison(kGreaterEqual, "GREATER_EQUAL"),
      BinaryOperation(kLogicalAnd, "LOGICAL_AND", {{kB8}}),
      BinaryOperation(kLogicalOr, "LOGICAL_OR", {{kB8}}),
      UnaryOperation(kLogicalNot, "LOGICAL_NOT", {{kB8}}),
      {.type = kSelect,
       .name = "SELECT",
       .types = FloatsQuant8AndInt32(),
       .signatures = {{{Data("condition", kB8), Data("if_true"), Data("if_false")},
                       {Data("output")}}},
       .resolve = ResolveSelect},
  };
}

}  // namespace nnhal
