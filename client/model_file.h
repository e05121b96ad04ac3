#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "client/loaded_model.h"

namespace nnhal {

// Loads a .tflite file, or an nnhal.v1.Model message as binary, text or JSON. The contents decide
// which, not the name. An error is one line that names the file and the cause. It is Unimplemented
// for a sound model with operators that cannot be imported, and NotFound if the signature is not
// there.
absl::StatusOr<LoadedModel> LoadModel(const std::string& path);
absl::StatusOr<LoadedModel> LoadModel(const std::string& path, const ImportOptions& options);

}  // namespace nnhal
