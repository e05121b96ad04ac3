// What a graph declares of its inputs.
#pragma once

#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "client/import/tflite/graph_lowering.h"
#include "client/import/tflite/source_graph.h"
#include "client/loaded_model.h"

namespace nnhal::tflite {

absl::StatusOr<std::vector<DeclaredInput>> DescribeInputs(const SourceGraph& graph,
                                                          std::span<const NamedTensor> named);

Trust TrustAt(std::span<const DeclaredInput> inputs, std::span<const DeclaredShape> shapes);

}  // namespace nnhal::tflite
