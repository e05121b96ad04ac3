#include "tests/vts/cases/families.h"

namespace nnhal::vts {

void AddLstmCases(CaseList& /*cases*/) {}

}  // namespace nnhal::vts
