#include "hal/operations/families.h"

namespace nnhal {

OperationFamily PoolingOperations() { return {}; }

}  // namespace nnhal
