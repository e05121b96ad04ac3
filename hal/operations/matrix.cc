#include "hal/operations/families.h"

namespace nnhal {

OperationFamily MatrixOperations() { return {}; }

}  // namespace nnhal
