// A kernel cannot hand its nodes back to LiteRT. So the delegate keeps away from tensors whose
// shape follows the data, for which LiteRT would prepare the rest of the graph anew at every run.
#pragma once

#include <vector>

#include "client/import/tflite/source_graph.h"

namespace nnhal::delegate {

// By tensor: whether its shape may change although those of the model's inputs do not. `claimed`
// marks the nodes that are known to give fixed shapes for fixed shapes.
std::vector<bool> FindVaryingShapes(const tflite::SourceGraph& graph,
                                    const std::vector<bool>& claimed, bool is_in_loop);

}  // namespace nnhal::delegate
