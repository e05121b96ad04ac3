#pragma once

#include <memory>

#include "absl/status/statusor.h"
#include "client/import/common/importer.h"
#include "hal/base/memory.h"

namespace nnhal::tflite {

// Reads a .tflite file once, for all its signatures. Their models may leave their constants in it.
absl::StatusOr<std::unique_ptr<importer::Importer>> MakeImporter(
    std::shared_ptr<const Memory> file);

}  // namespace nnhal::tflite
