#pragma once

#include <memory>
#include <string>

#include "tests/vts/harness/target.h"

namespace nnhal::vts {

// The device called NAME or NAME@ADDRESS, found as the SDK finds it. Models and requests go to its
// daemon unchecked.
absl::StatusOr<std::unique_ptr<Target>> ConnectTo(const std::string& device);

}  // namespace nnhal::vts
