// Random cases get their expected outputs from a device that is trusted.
#pragma once

#include <cstdint>

#include "tests/vts/harness/case_list.h"
#include "tests/vts/harness/target.h"

namespace nnhal::vts {

// The generator's case number `index`, with the shapes and values that `oracle` computes. Every
// other one has its inputs as constants, as weights usually are.
absl::StatusOr<TestCase> GenerateCase(const CaseGenerator& generator, uint64_t seed, int index,
                                      const Target& oracle);

}  // namespace nnhal::vts
