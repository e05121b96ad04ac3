#include "hal/operations/families.h"

namespace nnhal {

OperationFamily PaddingOperations() { return {}; }

}  // namespace nnhal
