#include "client/import/onnx/operators/operators.h"

namespace nnhal::onnx {

Rules ImageOperators() { return Join({}); }

}  // namespace nnhal::onnx
