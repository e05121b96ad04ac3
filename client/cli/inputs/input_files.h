// Which file on the command line is for which input: `NAME=FILE`, or else by position.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/loaded_model.h"

namespace nnhal::cli {

// The path for each input. Files without a name go in order to all the inputs that are left, or
// else to those of them that have no entry in `shapes`. An argument that is itself a file's path
// has no name.
absl::StatusOr<std::vector<std::optional<std::string>>> MatchInputFiles(
    std::span<const std::string> arguments, std::span<const DeclaredInput> inputs,
    std::span<const Dimensions> shapes);

}  // namespace nnhal::cli
