// Operations that turn keys, hashes or chance into rows and indices. Their inputs are:
//
//   HASHTABLE_LOOKUP    lookups, keys, values
//   LSH_PROJECTION      hash seeds, input, weights (may be omitted)
//   RANDOM_MULTINOMIAL  logits, seeds. If both seeds are 0, each run gives other samples.
#pragma once

#include <cstdint>

namespace nnhal {

enum class LshProjectionType : int32_t {
  kSparseDeprecated = 1,  // The bits of each hash function form one integer.
  kDense = 2,             // Each bit is an element.
  kSparse = 3,            // As the first, with the function's index above its bits.
};

struct LshProjectionParameters {
  LshProjectionType type = LshProjectionType::kDense;
};

}  // namespace nnhal
