// The importer's first half: from the bytes of a .tflite file to a SourceGraph.
#pragma once

#include <cstddef>
#include <span>

#include "absl/status/statusor.h"
#include "client/import/tflite/source_graph.h"

namespace nnhal::tflite {

// The result has at least one graph. Constants borrow from `file`, which is aligned to 8 bytes.
// Whatever the file holds, time and memory are linear in its size.
absl::StatusOr<SourceFile> ReadSource(std::span<const std::byte> file);

}  // namespace nnhal::tflite
