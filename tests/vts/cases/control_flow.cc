#include "tests/vts/cases/families.h"

namespace nnhal::vts {

void AddControlFlowCases(CaseList& /*cases*/) {}

}  // namespace nnhal::vts
