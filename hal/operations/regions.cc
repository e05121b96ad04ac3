#include "hal/operations/families.h"

namespace nnhal {

OperationFamily RegionOperations() { return {}; }

}  // namespace nnhal
