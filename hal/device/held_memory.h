// What a device holds for its models, for people to read.
#pragma once

#include <cstdint>
#include <vector>

namespace nnhal {

// Of one prepared model, at one moment.
struct HeldMemory {
  // One copy of some weights. Models that list the same id share it.
  struct Weights {
    uint64_t id = 0;
    int64_t bytes = 0;
  };

  int64_t own_bytes = 0;  // Its plan, and the memory that it has borrowed for runs.
  std::vector<Weights> weights;
};

// Of one device. Weights are packed, or copied as they are, once for all who share them.
struct WeightCounts {
  int64_t packed = 0;  // How many copies it has ever made.
  int64_t reused = 0;  // How often it found one that it had.
  int64_t held_bytes = 0;
};

}  // namespace nnhal
