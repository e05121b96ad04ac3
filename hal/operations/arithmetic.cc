#include "hal/operations/families.h"

namespace nnhal {

OperationFamily ArithmeticOperations() { return {}; }

}  // namespace nnhal
