#pragma once

namespace nnhal::service {

// Gives the heap's free pages back to the system in a moment, from another thread. The heap would
// otherwise stay as large as any client has ever made it, and at nobody's expense.
void TrimHeapSoon();

}  // namespace nnhal::service
