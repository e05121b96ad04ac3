#include "hal/operations/families.h"

namespace nnhal {

OperationFamily ReductionOperations() { return {}; }

}  // namespace nnhal
