#pragma once

namespace nnhal::service {

// Sends gRPC's own messages to the daemon's log, so that every line has its format.
void CaptureGrpcLog();

}  // namespace nnhal::service
