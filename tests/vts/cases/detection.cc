#include "tests/vts/cases/families.h"

namespace nnhal::vts {

void AddDetectionCases(CaseList& /*cases*/) {}

}  // namespace nnhal::vts
