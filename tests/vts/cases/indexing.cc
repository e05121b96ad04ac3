#include "tests/vts/cases/families.h"

namespace nnhal::vts {

void AddIndexingCases(CaseList& /*cases*/) {}

}  // namespace nnhal::vts
