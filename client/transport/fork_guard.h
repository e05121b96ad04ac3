// Any use of gRPC in a forked child, even a new channel, breaks its parent's calls. And a lock that
// another thread held at the fork stays locked. So the SDK checks this before it touches either.
#pragma once

#include "absl/status/status.h"

namespace nnhal {

// FailedPrecondition in a child that was forked after its parent first connected.
absl::Status CheckNotForked();

void NoteFirstConnection();

}  // namespace nnhal
