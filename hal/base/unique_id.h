#pragma once

#include <cstdint>

namespace nnhal {

// A number above 0 that this process has not handed out before. Unlike an address, it is never
// reused. Thread-safe.
uint64_t UniqueId();

}  // namespace nnhal
