// What needs the feature "general-tensors". A reader without it would skip the fields that carry
// these things, and take the model or request for another.
#pragma once

#include <optional>
#include <string>

#include "hal/model.h"
#include "hal/model/request.h"

namespace nnhal::proto {

// Each names the first such thing, as in "a tensor of rank 0". The argument need not be valid.
std::optional<std::string> FindGeneralOperand(const Model& model);
std::optional<std::string> FindGeneralArgument(const Request& request);

// The same for the built-in operations that came with the feature. `model` is valid.
std::optional<std::string> FindGeneralOperation(const Model& model);

}  // namespace nnhal::proto
