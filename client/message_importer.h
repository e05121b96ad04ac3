#pragma once

#include <memory>
#include <string_view>

#include "absl/status/statusor.h"
#include "client/import/common/importer.h"

namespace nnhal {

// For an nnhal.v1.Model message, as binary, text or JSON. The result does not need `contents`.
absl::StatusOr<std::unique_ptr<importer::Importer>> MakeMessageImporter(std::string_view contents);

}  // namespace nnhal
