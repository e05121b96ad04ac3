#include "tests/vts/cases/families.h"

namespace nnhal::vts {

void AddReshapingCases(CaseList& /*cases*/) {}

}  // namespace nnhal::vts
