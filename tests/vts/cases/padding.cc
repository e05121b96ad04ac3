#include "tests/vts/cases/families.h"

namespace nnhal::vts {

void AddPaddingCases(CaseList& /*cases*/) {}

}  // namespace nnhal::vts
