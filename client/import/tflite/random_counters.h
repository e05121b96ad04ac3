// LiteRT keeps the position of a seeded generator inside its node. Here that is state like any
// other, so a model's runs give LiteRT's sequence of values for as long as it is carried.
#pragma once

#include "client/import/tflite/source_graph.h"

namespace nnhal::tflite {

// Gives each node that draws from seeds a variable tensor, its counter, as a last input.
void AddRandomCounters(SourceFile& file);

}  // namespace nnhal::tflite
