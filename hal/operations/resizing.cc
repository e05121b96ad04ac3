#include "hal/operations/families.h"

namespace nnhal {

OperationFamily ResizingOperations() { return {}; }

}  // namespace nnhal
