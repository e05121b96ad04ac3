// Turns parts into models. A part's source has the inputs and outputs of the node that stands for
// it.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/compiled_model.h"
#include "client/import/onnx/source.h"
#include "client/integrations/onnxruntime/settings.h"

namespace nnhal::provider {

// With its sizes open.
absl::StatusOr<ValidatedModel> LowerPart(const onnx::Source& part, Precision precision);

// Compiles each part for all its shapes. They are of the model at `path`, which may be empty.
absl::StatusOr<std::vector<CompiledModel>> CompileParts(std::span<const onnx::Source> parts,
                                                        const std::string& path,
                                                        const Settings& settings);

}  // namespace nnhal::provider
