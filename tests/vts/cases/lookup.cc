#include "tests/vts/cases/families.h"

namespace nnhal::vts {

void AddLookupCases(CaseList& /*cases*/) {}

}  // namespace nnhal::vts
