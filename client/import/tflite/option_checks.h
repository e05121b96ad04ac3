// Refuses the options that an operator's lowering would otherwise pass over.
#pragma once

#include "absl/status/status.h"
#include "client/import/tflite/source_graph.h"

namespace nnhal::tflite {

// An error names the field as the format's schema does. The indexes of `node` are valid in `graph`.
absl::Status CheckOptions(const SourceGraph& graph, const Node& node);

}  // namespace nnhal::tflite
