#include "hal/operations/families.h"

namespace nnhal {

OperationFamily ActivationOperations() { return {}; }

}  // namespace nnhal
