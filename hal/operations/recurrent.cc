#include "hal/operations/families.h"

namespace nnhal {

OperationFamily RecurrentOperations() { return {}; }

}  // namespace nnhal
