#pragma once

#include <memory>
#include <string>

#include "tests/vts/harness/target.h"
#include "tests/vts/protocol/served_model.h"

namespace nnhal::vts {

// The device called NAME or NAME@ADDRESS, found as the SDK finds it.
absl::StatusOr<ServedDevice> ConnectTo(const std::string& device);

// Models and requests go to its daemon unchecked.
std::unique_ptr<Target> AsTarget(ServedDevice device);

}  // namespace nnhal::vts
