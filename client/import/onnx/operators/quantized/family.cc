#include "client/import/onnx/operators/operators.h"

namespace nnhal::onnx {

Rules QuantizedOperators() { return Join({}); }

}  // namespace nnhal::onnx
