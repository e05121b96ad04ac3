#include "tests/vts/cases/families.h"

namespace nnhal::vts {

void AddReductionCases(CaseList& /*cases*/) {}

}  // namespace nnhal::vts
