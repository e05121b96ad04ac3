// Reads the text of driver/passes/graph_text.h, with any names. The type of a result may be left
// out if it is what the inputs broadcast to, or follows from a transpose, a product or a reduction
// that keeps its axes. Constants get seeded values.
#pragma once

#include <string>

#include "hal/graph/graph.h"

namespace nnhal::driver {

// Throws if the text is malformed.
Graph ParseGraph(const std::string& text);

// Seeded values that suit the tensor's type.
std::shared_ptr<const std::byte> SeededValues(const TensorType& type, uint32_t seed);

}  // namespace nnhal::driver
