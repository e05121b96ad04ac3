// The operations on the bits of elements. No node has parameters.
//
// A shift by a count that is negative, or not below the width, moves all bits out. SHIFT_RIGHT
// keeps the sign of a type that has one. BITCAST keeps the bytes, and changes what they mean.

#include <utility>

#include "hal/operations/built_in_types.h"
#include "hal/operations/families.h"
#include "hal/operations/general/elementwise.h"

namespace nnhal {
namespace {

using namespace spec;  // NOLINT(google-build-using-namespace)

// The narrow elements that make up a wide one lie along a last axis.
absl::Status ResolveBitcast(Resolver& resolver) {
  Dimensions shape = resolver.Shape("input");
  const int64_t from = resolver.Input("input").element_size();
  const int64_t to = resolver.Output().element_size();
  if (from > to) shape.push_back(from / to);
  if (from < to) {
    if (shape.empty() || !(IsOpen(shape.back()) || shape.back() == to / from)) {
      return InvalidArgument("input must have a last axis of size ", to / from, ", got shape ",
                             resolver.sizes().Text(shape));
    }
    shape.pop_back();
  }
  resolver.SetOutputShape(std::move(shape));
  return absl::OkStatus();
}

}  // namespace

OperationFamily BitOperations() {
  return {
      BinaryOperation(built_in::kBitwiseAnd, "BITWISE_AND", Op::kBitwiseAnd, AllIntegers()),
      BinaryOperation(built_in::kBitwiseOr, "BITWISE_OR", Op::kBitwiseOr, AllIntegers()),
      BinaryOperation(built_in::kBitwiseXor, "BITWISE_XOR", Op::kBitwiseXor, AllIntegers()),
      BinaryOperation(built_in::kShiftLeft, "SHIFT_LEFT", Op::kShiftLeft, AllIntegers()),
      BinaryOperation(built_in::kShiftRight, "SHIFT_RIGHT", Op::kShiftRight, AllIntegers()),
      {.type = built_in::kBitcast,
       .name = "BITCAST",
       .op = Op::kBitcast,
       .types = EveryPair(Numbers(), Numbers()),
       .signatures = {{{Data("input")}, {Data("output", kU)}}},
       .resolve = ResolveBitcast,
       .takes_open_sizes = true},
  };
}

}  // namespace nnhal
