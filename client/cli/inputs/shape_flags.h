// `--shape NAME=1x128`.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "client/loaded_model.h"

namespace nnhal::cli {

struct ShapeFlag {
  std::string input;  // A name or a position. It may be empty if the model has one input.
  Dimensions sizes;   // With kOpenSize for each `?`.
};

// The input with that name, or else with a tensor of that name, or else at that position. The error
// lists them all.
absl::StatusOr<size_t> FindInput(const std::string& name, std::span<const DeclaredInput> inputs);

absl::StatusOr<ShapeFlag> ParseShapeFlag(std::string_view text);

// The sizes for each input, which are none if no flag names it.
absl::StatusOr<std::vector<Dimensions>> MatchShapeFlags(std::span<const ShapeFlag> flags,
                                                        std::span<const DeclaredInput> inputs);

DeclaredShape DeclaredShapeOf(Dimensions sizes);

// As the flag spells it: "1x128", or "?x128".
std::string ShapeFlagText(const DeclaredShape& shape);

}  // namespace nnhal::cli
