// Decides which of a model's outputs a list of labels is about.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/array.h"
#include "client/cli/labels/labels.h"
#include "client/loaded_model.h"

namespace nnhal::cli {

// For each output, a name for each class, or none. A detector's are with its output of classes.
using ClassNames = std::vector<std::vector<std::string>>;

// How many scores the output has for each example, or 0 if it does not look like scores.
int64_t ClassCount(const OperandInfo& info);

// Gives the labels to each output that they suit. Fails if that is none, or not the detector.
absl::StatusOr<ClassNames> NameClasses(const Labels& labels, std::span<const Array> outputs,
                                       std::span<const SourceOperand> sources);

// The detector's list may start with a label for the background.
absl::StatusOr<std::vector<std::string>> NameDetectorClasses(const Labels& labels, int64_t classes);

}  // namespace nnhal::cli
