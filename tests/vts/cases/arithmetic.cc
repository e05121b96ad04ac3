#include "tests/vts/cases/families.h"

namespace nnhal::vts {

void AddArithmeticCases(CaseList& /*cases*/) {}

}  // namespace nnhal::vts
