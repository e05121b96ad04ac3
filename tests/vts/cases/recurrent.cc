#include "tests/vts/cases/families.h"

namespace nnhal::vts {

void AddRecurrentCases(CaseList& /*cases*/) {}

}  // namespace nnhal::vts
