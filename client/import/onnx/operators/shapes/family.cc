#include "client/import/onnx/operators/operators.h"

namespace nnhal::onnx {

Rules ShapeOperators() { return Join({}); }

}  // namespace nnhal::onnx
