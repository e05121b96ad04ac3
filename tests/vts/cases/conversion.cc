#include "tests/vts/cases/families.h"

namespace nnhal::vts {

void AddConversionCases(CaseList& /*cases*/) {}

}  // namespace nnhal::vts
