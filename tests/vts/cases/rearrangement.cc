#include "tests/vts/cases/families.h"

namespace nnhal::vts {

void AddRearrangementCases(CaseList& /*cases*/) {}

}  // namespace nnhal::vts
