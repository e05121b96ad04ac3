#include "tests/vts/cases/families.h"

namespace nnhal::vts {

void AddMatrixCases(CaseList& /*cases*/) {}

}  // namespace nnhal::vts
