#include "hal/operations/families.h"

namespace nnhal {

OperationFamily RearrangementOperations() { return {}; }

}  // namespace nnhal
