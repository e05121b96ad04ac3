// The nnhal.v1.Model message as a file.
#pragma once

#include <string_view>

#include "absl/status/statusor.h"
#include "hal/model.h"

namespace nnhal {

// Reads the binary, text or JSON form, telling them apart by content. An error in the last two
// gives its place. The result is not validated.
absl::StatusOr<Model> ParseModelMessage(std::string_view bytes);

}  // namespace nnhal
