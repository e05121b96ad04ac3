#include "hal/operations/families.h"

namespace nnhal {

OperationFamily LookupOperations() { return {}; }

}  // namespace nnhal
