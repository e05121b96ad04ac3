// The composites of litert-torch that a general operation computes.
#pragma once

#include <optional>

#include "client/import/tflite/node_lowering.h"

namespace nnhal::tflite {

// The node's one result. Nothing unless its name, version, attributes, types and shapes are all of
// a known form: only its decomposition tells what any other means.
std::optional<OperandId> ApplyKnownComposite(NodeLowering& node);

}  // namespace nnhal::tflite
