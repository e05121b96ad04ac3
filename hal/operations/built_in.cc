#include "hal/operations/built_in.h"

#include "hal/operations/table.h"

namespace nnhal {

bool IsVendorOperation(OperationType type) {
  return IsExtension(type) && FindOperation(type) == nullptr;
}

}  // namespace nnhal
