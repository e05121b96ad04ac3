// Judges the values of an output.
#pragma once

#include <cstddef>
#include <span>

#include "absl/status/status.h"
#include "tests/vts/harness/test_case.h"

namespace nnhal::vts {

// Compares `actual` with `expected`, an output of `test`, within the tolerances that
// docs/conformance.md lists. The error names the first wrong element.
absl::Status CompareOutput(const TestCase& test, const TestOperand& expected,
                           std::span<const std::byte> actual);

}  // namespace nnhal::vts
