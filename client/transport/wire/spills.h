// The client's end of outputs that had too little room, and that the daemon has kept.
#pragma once

#include "client/transport/connection.h"
#include "nnhal/v1/device_service.pb.h"

namespace nnhal::wire {

// As proto::Encode, but it asks for spills only if they can be fetched from this daemon.
void EncodeOptions(const Connection& connection, const ExecuteOptions& options,
                   v1::ExecuteRequest& message);

// Moves the spill of `response`, if it has one, from the daemon into `result`.
absl::Status FetchSpill(Connection& connection, const v1::ExecuteResponse& response,
                        ExecutionResult& result);

}  // namespace nnhal::wire
