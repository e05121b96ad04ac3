#pragma once

#include "hal/base/unique_fd.h"

namespace nnhal::service {

// Closes a connection that has no thread of its own. That also closes the descriptors which the
// client has sent on it, and one with SO_LINGER would hold up this thread for as long as it liked.
void ClosePromptly(UniqueFd connection);

}  // namespace nnhal::service
