// A model's own functions. Each call is replaced by the function's body.
#pragma once

#include "absl/status/status.h"
#include "client/import/onnx/source.h"

namespace nnhal::onnx {

// Null if the node is an operator of the table, or there is no such function.
const Function* FunctionCalledBy(const Source& source, const Node& node);

// Refuses calls that are recursive, that nest too deeply, or that come to too many nodes. It takes
// time in proportion to the file, however much the calls would multiply that.
absl::Status CheckFunctionCalls(const Source& source);

}  // namespace nnhal::onnx
