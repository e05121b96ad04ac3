#pragma once

#include <cstdlib>
#include <iostream>

#include "hal/base/text.h"

namespace nnhal {

// The SDK's log. A library must not chatter in another's program, so it writes to standard error
// only if NNHAL_LOG is set.
template <typename... Parts>
void LogIfAsked(const Parts&... parts) {
  const char* wanted = std::getenv("NNHAL_LOG");
  if (wanted != nullptr && *wanted != 0) std::cerr << Text("nnhal: ", parts..., "\n");
}

}  // namespace nnhal
