#include "hal/operations/families.h"

namespace nnhal {

OperationFamily LstmOperations() { return {}; }

}  // namespace nnhal
