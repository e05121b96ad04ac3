#include "tests/vts/cases/families.h"

namespace nnhal::vts {

void AddPoolingCases(CaseList& /*cases*/) {}

}  // namespace nnhal::vts
