// The mutation families of docs/validation.md: each makes one change to the main subgraph of a
// valid model, in every place where that makes it invalid.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "tests/vts/harness/random.h"
#include "tests/vts/harness/target.h"
#include "tests/vts/harness/test_case.h"

namespace nnhal::vts {

struct Mutant {
  int family = 0;  // 9 is V9.
  std::string description;
  std::function<void(Model&)> apply;
};

// V1 to V19. Each applies to a copy of `model`, which must be valid.
std::vector<Mutant> ListMutants(const Model& model);

// Equal for cases whose main subgraphs have the same operations, connections, types, lifetimes and
// ranks. Their mutants differ only in sizes and values.
std::string StructureOf(const TestCase& test);

struct MutationResult {
  std::vector<int> tried;             // The family of each mutant.
  std::vector<std::string> failures;  // One for each that was not refused as it must be.
};

// Sends a random `share` of the mutants of `test`: those above, and those of its options and its
// request (V20, V21, V23 and V24).
MutationResult TryMutants(const Target& target, const TestCase& test, double share, Random& random);

}  // namespace nnhal::vts
