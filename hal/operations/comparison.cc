#include "hal/operations/families.h"

namespace nnhal {

OperationFamily ComparisonOperations() { return {}; }

}  // namespace nnhal
