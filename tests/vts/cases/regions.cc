#include "tests/vts/cases/families.h"

namespace nnhal::vts {

void AddRegionCases(CaseList& /*cases*/) {}

}  // namespace nnhal::vts
