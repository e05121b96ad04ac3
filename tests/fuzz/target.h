// A fuzz target gives bytes to something that parses them, and aborts if an invariant breaks.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "tests/vts/harness/random.h"

namespace nnhal::fuzz {

using vts::Random;

struct Target {
  std::string_view name;
  std::vector<std::string> (*seeds)();

  // Changes the input as its structure suggests. Null if it has none.
  void (*mutate)(std::string& input, Random& random);

  // Returns whether the input was accepted, which shows that seeds reach beyond the first check.
  bool (*run)(std::string_view input);
};

Target ModelTarget();
Target RequestTarget();
Target RingTarget();
Target HandoverTarget();
Target CacheTarget();
Target TfliteTarget();
Target OnnxTarget();
Target MetadataTarget();
Target NpyTarget();

inline std::vector<Target> AllTargets() {
  return {ModelTarget(),  RequestTarget(), RingTarget(),     HandoverTarget(), CacheTarget(),
          TfliteTarget(), OnnxTarget(),    MetadataTarget(), NpyTarget()};
}

// Aborts with the message, which is how a fuzzer learns of a finding.
void Require(bool holds, std::string_view what);

}  // namespace nnhal::fuzz
