#include "client/import/common/arithmetic.h"

#include <vector>

#include "hal/operations/built_in_types.h"

namespace nnhal::importer {

using enum OperationType;

// Squares and cubes are common, and MUL is much the faster.
OperandId Power(Emitter& to, OperandId base, OperandId exponent) {
  const std::vector<double> values = to.Values(exponent).value_or(std::vector<double>());
  const bool keeps_shape = values.size() == 1 && to.Info(exponent).rank() <= to.Info(base).rank();
  if (!keeps_shape || (values[0] != 2 && values[0] != 3)) return to.Binary(kPow, base, exponent);
  const OperandId square = to.Binary(kMul, base, base);
  return values[0] == 2 ? square : to.Binary(kMul, base, square);
}

// Of equal elements NNAPI takes the last first, so it gets them backwards.
Ranking FindGreatest(Emitter& to, OperandId x, const Size& k) {
  const Sizes shape = to.Shape(x);
  if (shape.empty()) return {to.Fail(InvalidArgument("the input cannot be a scalar"))};
  const OperandId backwards = to.Apply(kReverse, {x, to.Vector({std::ssize(shape) - 1})});
  Sizes kept = shape;
  kept.back() = k;
  const OperandInfo values = Shaped(to.Info(x), kept);
  const bool may_be_empty = Declared({k}).dimensions[0] == 0;
  const std::vector<OperandId> best =
      to.ApplyMany(may_be_empty ? built_in::General(kTopkV2) : kTopkV2,
                   {backwards, to.Parameter(k)}, {values, Shaped(Int32Tensor({}), kept)});
  const OperandId last = to.Vector({to.Combine(kSub, shape.back(), 1)});
  return {best[0], to.Binary(kSub, last, to.Convert(best[1], to.Encoding(last)))};
}

}  // namespace nnhal::importer
