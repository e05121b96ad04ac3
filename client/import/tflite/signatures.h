// Picks the graph of a file that is to be run.
#pragma once

#include <cstddef>
#include <string_view>

#include "absl/status/statusor.h"
#include "client/import/tflite/source_graph.h"

namespace nnhal::tflite {

// The index of the graph of the signature `key`. An empty key stands for `serving_default` or the
// only signature, or for the first graph of a file that has none. If there is no such signature,
// the error is NotFound, and lists those that there are.
absl::StatusOr<size_t> FindMainGraph(const SourceFile& file, std::string_view key);

}  // namespace nnhal::tflite
