// A file's entry points, and what they call their inputs and outputs.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "client/import/tflite/source_graph.h"

namespace nnhal::tflite {

// The keys that pick one, in the file's order.
std::vector<std::string> SignatureKeys(const SourceFile& file);

// The graph that is to be run.
struct EntryPoint {
  size_t graph = 0;
  std::vector<NamedTensor> inputs;  // As its signature lists them, if it has one.
  std::vector<NamedTensor> outputs;
  std::vector<size_t> siblings;  // The graphs of the other signatures.
};

// `key` is as for importer::FindSignature. A file with no signatures runs its first graph.
absl::StatusOr<EntryPoint> FindEntryPoint(const SourceFile& file, std::string_view key);

// In the graph's order. Each has the signature's name, or else its tensor's. An output that the
// signature names more often than the graph lists it comes again at the end.
std::vector<NamedTensor> InputsOf(const SourceGraph& graph, const EntryPoint& entry);
std::vector<NamedTensor> OutputsOf(const SourceGraph& graph, const EntryPoint& entry);

}  // namespace nnhal::tflite
