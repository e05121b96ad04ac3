#pragma once

#include "hal/model.h"
#include "hal/operations/built_in.h"
#include "hal/operations/table.h"

namespace nnhal::driver {

// The general operation that one of a validated model becomes.
inline Op OpOf(const Operation& operation) {
  return IsVendorOperation(operation.type) ? Op::kVendor : FindOperation(operation.type)->op;
}

}  // namespace nnhal::driver
