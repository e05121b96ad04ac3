#include "client/import/onnx/operators/operators.h"

namespace nnhal::onnx {

Rules AttentionOperators() { return Join({}); }

}  // namespace nnhal::onnx
