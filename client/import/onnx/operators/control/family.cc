#include "client/import/onnx/operators/operators.h"

namespace nnhal::onnx {

Rules ControlOperators() { return Join({}); }

}  // namespace nnhal::onnx
