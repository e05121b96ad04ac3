#pragma once

#include <string>

namespace nnhal::driver {

// "0.1.0+1f3a9c0e7b52": the release, and the start of the running program's build ID.
std::string BuildVersion();

}  // namespace nnhal::driver
