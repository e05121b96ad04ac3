#include "hal/operations/families.h"

namespace nnhal {

OperationFamily ReshapingOperations() { return {}; }

}  // namespace nnhal
