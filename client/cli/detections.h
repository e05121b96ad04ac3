// Shows what an object detector found.
#pragma once

#include <span>
#include <string>

#include "client/array.h"
#include "client/cli/labels/class_names.h"
#include "client/loaded_model.h"

namespace nnhal::cli {

// Whether the outputs hold boxes, classes and scores.
bool HasDetections(std::span<const Array> outputs, std::span<const SourceOperand> sources);

// A line for each detection, best first, with its score, label and box.
std::string DetectionsText(std::span<const Array> outputs, std::span<const SourceOperand> sources,
                           const ClassNames& class_names);

}  // namespace nnhal::cli
