#pragma once

#include "service/tenancy/lease_table.h"

namespace nnhal::service {

// Serves one companion connection (nnhal/v1/handover.proto) of `peer`, and blocks until it closes.
// The lease that it held then ends.
void ServeCompanion(int socket, const Peer& peer, LeaseTable& leases);

}  // namespace nnhal::service
