#include "hal/operations/families.h"

namespace nnhal {

OperationFamily NormalizationOperations() { return {}; }

}  // namespace nnhal
