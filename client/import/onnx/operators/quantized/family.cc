#include "client/import/onnx/operators/quantized/family.h"

namespace nnhal::onnx {

Rules QuantizedOperators() {
  return Join({BlockWeightRules(), DynamicLayerRules(), GgufRules(), PackingRules(),
               QuantizerRules(), StaticLayerRules()});
}

}  // namespace nnhal::onnx
