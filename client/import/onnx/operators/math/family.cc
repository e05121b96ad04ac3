#include "client/import/onnx/operators/math/family.h"

namespace nnhal::onnx {

Rules MathOperators() {
  return Join({ActivationRules(), ArithmeticRules(), EinsumRules(), FunctionRules(),
               IterationRules(), LogicRules(), ProductRules(), RandomRules(), RankingRules(),
               ReductionRules(), SignalRules()});
}

}  // namespace nnhal::onnx
