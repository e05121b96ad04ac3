// RANDOM, on the counter-based generators of Salmon, Moraes, Dror and Shaw, "Parallel random
// numbers: as easy as 1, 2, 3" (2011). Each turns a key and a counter into a block of 32-bit words.
//
// The one input is a state of three uint64: the key, the counter of the first block, and the upper
// half of Philox's counter, which stays as it is. Without one, each run draws its own.
#pragma once

#include <cstdint>

namespace nnhal {

enum class Distribution : uint8_t { kBits, kUniform, kNormal };

enum class RandomGenerator : int32_t {
  kPhilox = 0,    // Philox4x32-10, with blocks of four words.
  kThreefry = 1,  // Threefry2x32-20, with blocks of two.
};

constexpr int WordsPerBlock(RandomGenerator generator) {
  return generator == RandomGenerator::kPhilox ? 4 : 2;
}

struct RandomParameters {
  Distribution distribution = Distribution::kBits;
  RandomGenerator generator = RandomGenerator::kPhilox;
};

}  // namespace nnhal
