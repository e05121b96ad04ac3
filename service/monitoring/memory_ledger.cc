#include "service/monitoring/memory_ledger.h"

namespace nnhal::service {
namespace {

// The size of each copy, once.
std::unordered_map<uint64_t, int64_t> WeightsOf(std::span<const HeldMemory> holder) {
  std::unordered_map<uint64_t, int64_t> sizes;
  for (const HeldMemory& model : holder) {
    for (const auto& [id, bytes] : model.weights) sizes.emplace(id, bytes);
  }
  return sizes;
}

}  // namespace

void MemoryLedger::Add(std::span<const HeldMemory> holder) {
  for (const auto& [id, bytes] : WeightsOf(holder)) ++holders_[id];
}

MemoryLedger::Share MemoryLedger::ShareOf(std::span<const HeldMemory> holder) const {
  Share share;
  for (const HeldMemory& model : holder) share.own_bytes += model.own_bytes;
  for (const auto& [id, bytes] : WeightsOf(holder)) {
    (holders_.at(id) > 1 ? share.shared_bytes : share.own_bytes) += bytes;
  }
  return share;
}

}  // namespace nnhal::service
