#include "tests/vts/cases/families.h"

namespace nnhal::vts {

void AddResizingCases(CaseList& /*cases*/) {}

}  // namespace nnhal::vts
