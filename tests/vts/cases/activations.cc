#include "tests/vts/cases/families.h"

namespace nnhal::vts {

void AddActivationCases(CaseList& /*cases*/) {}

}  // namespace nnhal::vts
