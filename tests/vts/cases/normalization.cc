#include "tests/vts/cases/families.h"

namespace nnhal::vts {

void AddNormalizationCases(CaseList& /*cases*/) {}

}  // namespace nnhal::vts
