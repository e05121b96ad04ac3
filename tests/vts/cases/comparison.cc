#include "tests/vts/cases/families.h"

namespace nnhal::vts {

void AddComparisonCases(CaseList& /*cases*/) {}

}  // namespace nnhal::vts
