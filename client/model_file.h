#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "client/loaded_model.h"

namespace nnhal {

// Loads a .tflite file, or an nnhal.v1.Model message as binary, text or JSON. The contents decide
// which, not the name. An error is one line that names the file and the cause. It is Unimplemented
// for a sound model with operators that cannot be imported, and NotFound if the signature is not
// there.
//
// What is compiled from the result holds neither its weights nor its graph, so drop the result once
// it is compiled. The file stays open, and is read again if a daemon has been replaced or the CPU
// must take over. It may be renamed, replaced or deleted meanwhile, but that fails if it has been
// rewritten in place.
absl::StatusOr<LoadedModel> LoadModel(const std::string& path);
absl::StatusOr<LoadedModel> LoadModel(const std::string& path, const ImportOptions& options);

// Returns the process's free heap to the system. Importing leaves some, once its result is dropped.
void TrimHeap();

}  // namespace nnhal
