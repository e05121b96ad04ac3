#include "hal/operations/families.h"

namespace nnhal {

OperationFamily IndexingOperations() { return {}; }

}  // namespace nnhal
