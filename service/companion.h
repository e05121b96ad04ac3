#pragma once

#include <sys/types.h>

#include "service/lease_table.h"

namespace nnhal::service {

// Serves one companion connection (nnhal/v1/handover.proto) of `user`, and blocks until it closes.
// The lease that it held then ends.
void ServeCompanion(int socket, uid_t user, LeaseTable& leases);

}  // namespace nnhal::service
