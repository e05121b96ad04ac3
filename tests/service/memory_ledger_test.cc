#include "service/monitoring/memory_ledger.h"

#include <gtest/gtest.h>

#include <utility>
#include <vector>

namespace nnhal::service {
namespace {

TEST(MemoryLedgerTest, WeightsAreSharedOnlyIfAnotherHolderHasThem) {
  const std::vector<HeldMemory> twice = {{1, {{7, 10}, {8, 100}}}, {2, {{7, 10}, {8, 100}}}};
  const std::vector<HeldMemory> other = {{4, {{8, 100}, {9, 1000}}}};
  MemoryLedger ledger;
  const auto share_of = [&](const std::vector<HeldMemory>& holder) {
    return std::pair(ledger.ShareOf(holder).own_bytes, ledger.ShareOf(holder).shared_bytes);
  };
  ledger.Add(twice);
  EXPECT_EQ(share_of(twice), std::pair(113L, 0L));
  ledger.Add(other);
  EXPECT_EQ(share_of(twice), std::pair(13L, 100L));
  EXPECT_EQ(share_of(other), std::pair(1004L, 100L));
}

}  // namespace
}  // namespace nnhal::service
