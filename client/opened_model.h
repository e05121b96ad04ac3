#pragma once

#include "absl/status/statusor.h"
#include "client/import/common/pinned_file.h"
#include "client/loaded_model.h"

namespace nnhal {

// LoadModel, for a caller that reads more of the file than its model. An error does not name the
// file.
absl::StatusOr<LoadedModel> LoadOpenedModel(const PinnedFile::Opened& opened,
                                            const ImportOptions& options);

}  // namespace nnhal
