#include "hal/operations/families.h"

namespace nnhal {

OperationFamily DetectionOperations() { return {}; }

}  // namespace nnhal
