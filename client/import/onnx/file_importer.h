#pragma once

#include <memory>

#include "absl/status/statusor.h"
#include "client/import/common/importer.h"
#include "client/import/common/sibling_files.h"
#include "hal/base/memory.h"

namespace nnhal::onnx {

// For an .onnx file. Its external data is read now.
absl::StatusOr<std::unique_ptr<importer::Importer>> MakeImporter(
    const std::shared_ptr<const Memory>& file, SiblingFiles& siblings);

}  // namespace nnhal::onnx
