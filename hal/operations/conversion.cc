#include "hal/operations/families.h"

namespace nnhal {

OperationFamily ConversionOperations() { return {}; }

}  // namespace nnhal
