// Decides the shapes that a graph's inputs are imported at.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/loaded_model.h"

namespace nnhal::importer {

// Each has an entry for each input. They differ where the options leave a choice.
struct InputShapes {
  std::vector<DeclaredShape> open;      // What the source lets vary is open.
  std::vector<DeclaredShape> fixed;     // It has the source's defaults.
  std::vector<DeclaredShape> defaults;  // So have the sizes that the options leave open.

  // Whether the caller gave all the sizes that may vary, so that `defaults` has no placeholder.
  bool are_defaults_chosen = true;
};
absl::StatusOr<InputShapes> ChooseInputShapes(std::span<const DeclaredInput> inputs,
                                              const ImportOptions& options);

// Whether `shape` is not the source's own.
bool IsOverridden(const DeclaredInput& input, const DeclaredShape& shape);

// `input 0 "ids" as [4, ?]`, for each input whose shape is not the source's own.
std::string DescribeOverrides(std::span<const DeclaredInput> inputs,
                              std::span<const DeclaredShape> shapes);

// Sets each SourceOperand::default_shape. The inputs after `defaults` are state. Fails if the graph
// cannot take these shapes, and then leaves the outputs the model's own.
absl::Status SetDefaultShapes(LoadedModel& loaded, std::span<const DeclaredShape> defaults);

}  // namespace nnhal::importer
