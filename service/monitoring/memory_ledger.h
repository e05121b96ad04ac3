#pragma once

#include <cstdint>
#include <span>
#include <unordered_map>

#include "hal/device/held_memory.h"

namespace nnhal::service {

// Tells the memory that each holder has alone from what it shares. A holder is a model, or a client
// with all of its models.
class MemoryLedger {
 public:
  struct Share {
    int64_t own_bytes = 0;
    int64_t shared_bytes = 0;
  };

  void Add(std::span<const HeldMemory> holder);

  // `holder` has been added, and so have all the others.
  Share ShareOf(std::span<const HeldMemory> holder) const;

 private:
  std::unordered_map<uint64_t, int64_t> holders_;  // How many have each copy of weights.
};

}  // namespace nnhal::service
