// Turns an ONNX model into one of ours.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/import/onnx/source.h"
#include "client/loaded_model.h"

namespace nnhal::onnx {

// The names of the graph's inputs that have an initializer.
std::vector<std::string> OptionalInputsOf(const Graph& graph);

// The result borrows nothing from `source`. Weights that lie in `pool` may stay there. It is
// Unimplemented, with one message for all of them, if there are operators that it does not take.
absl::StatusOr<LoadedModel> LowerModel(const Source& source, const ImportOptions& options,
                                       const std::shared_ptr<const Memory>& pool = nullptr);

}  // namespace nnhal::onnx
