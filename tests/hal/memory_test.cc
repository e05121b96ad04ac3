// Pools, and the packing of arenas.
#include "hal/base/memory.h"

#include <fcntl.h>
#include <sys/mman.h>

#include <random>

#include "hal/graph/arena_packer.h"
#include "tests/support/status_matchers.h"

namespace nnhal {
namespace {

UniqueFd Memfd(int64_t size, int seals) {
  UniqueFd fd(memfd_create("test", MFD_ALLOW_SEALING));
  EXPECT_EQ(ftruncate(fd.get(), size), 0);
  EXPECT_EQ(fcntl(fd.get(), F_ADD_SEALS, seals), 0);
  return fd;
}

TEST(MemoryTest, SealingKeepsTheBytesInPlaceAndEndsAllWriting) {
  for (const auto create : {Memory::CreateShared, Memory::CreatePrivate}) {
    ASSERT_OK_AND_ASSIGN(const auto memory, create(10'000));
    std::byte* const last = memory->data() + 9999;
    *last = std::byte{7};
    EXPECT_FALSE(memory->is_sealed());
    ASSERT_OK(memory->Seal());
    EXPECT_TRUE(memory->is_sealed());
    EXPECT_FALSE(memory->writable());
    EXPECT_EQ(*last, std::byte{7});
    EXPECT_EQ(pwrite(memory->fd(), "x", 1, 0), -1);
  }
}

TEST(MemoryTest, IsSealedOnlyIfNobodyCanWriteIt) {
  for (const int seal : {0, F_SEAL_FUTURE_WRITE, F_SEAL_WRITE}) {
    const auto mapped = Memory::MapShared(Memfd(100, F_SEAL_SHRINK | seal), 0, 100, PROT_READ);
    EXPECT_EQ(mapped.value()->is_sealed(), seal == F_SEAL_WRITE);
  }
  ASSERT_OK_AND_ASSIGN(const auto memory, Memory::CreateShared(100));
  const auto writer = Memory::MapShared(UniqueFd(dup(memory->fd())), 0, 100, PROT_WRITE);
  EXPECT_FALSE(memory->Seal().ok());
  EXPECT_FALSE(memory->is_sealed());
}

TEST(MemoryTest, TwoMappingsOfOneFileShareBytesAndIdentity) {
  ASSERT_OK_AND_ASSIGN(const auto whole, Memory::CreateShared(10'000));
  ASSERT_OK_AND_ASSIGN(const auto part,
                       Memory::MapShared(UniqueFd(dup(whole->fd())), 5000, 100, PROT_READ));
  whole->data()[5001] = std::byte{7};
  EXPECT_EQ(part->data()[1], std::byte{7});
  EXPECT_EQ(part->file_id(), whole->file_id());
  EXPECT_FALSE(part->writable());
  EXPECT_NE((*Memory::CreatePrivate(1))->file_id(), (*Memory::CreatePrivate(1))->file_id());
  EXPECT_NE(ftruncate(whole->fd(), 1), 0);
}

TEST(MemoryTest, RefusesWhatCouldRaiseASignal) {
  const auto map = [](int seals, int64_t offset, int64_t size, int protection) {
    return Memory::MapShared(Memfd(100, seals), offset, size, protection);
  };
  EXPECT_TRUE(IsRefused(map(F_SEAL_GROW, 0, 100, PROT_READ), "F_SEAL_SHRINK"));
  EXPECT_TRUE(IsRefused(map(F_SEAL_SHRINK, 1, 100, PROT_READ), "outside its file of 100"));
  EXPECT_TRUE(IsRefused(map(F_SEAL_SHRINK, -1, 1, PROT_READ), "outside its file"));
  EXPECT_TRUE(IsRefused(map(F_SEAL_SHRINK, INT64_MAX, 2, PROT_READ), "outside its file"));
  EXPECT_TRUE(IsRefused(map(F_SEAL_SHRINK, 0, 0, PROT_READ), "above 0"));
  EXPECT_TRUE(IsRefused(map(F_SEAL_SHRINK, 0, 100, PROT_READ | PROT_EXEC), "protection"));
  EXPECT_TRUE(IsRefused(map(F_SEAL_SHRINK | F_SEAL_WRITE, 0, 100, PROT_WRITE), "does not allow"));
  EXPECT_TRUE(IsRefused(Memory::MapShared(UniqueFd(open("/dev/zero", O_RDONLY)), 0, 1, PROT_READ),
                        "must be a memfd"));
}

TEST(MemoryTest, AnAttachmentIsMadeOnceAndGoesWithTheMemory) {
  ASSERT_OK_AND_ASSIGN(auto memory, Memory::CreatePrivate(1));
  const uint64_t key = UniqueId();
  const auto attached = std::make_shared<int>(5);
  const auto make = [&] { return absl::StatusOr<std::shared_ptr<int>>(attached); };
  const auto fail = [] { return absl::StatusOr<std::shared_ptr<int>>(GeneralFailure("no")); };
  EXPECT_FALSE(memory->Attach<int>(key, fail).ok());
  EXPECT_EQ(*memory->Attach<int>(key, make), attached.get());
  EXPECT_EQ(*memory->Attach<int>(key, fail), attached.get());
  memory = nullptr;
  EXPECT_EQ(attached.use_count(), 1);
}

TEST(ArenaPackerTest, AChainNeedsTwoBlocks) {
  std::vector<ArenaBlock> blocks(1000);
  for (int32_t step = 0; step < 1000; ++step) blocks[step] = {1000, step, step + 1};
  EXPECT_EQ(PackArena(blocks).size, 2048);
}

TEST(ArenaPackerTest, BlocksThatAreAliveTogetherNeverOverlap) {
  std::mt19937 random(1);
  for (int round = 0; round < 100; ++round) {
    std::vector<ArenaBlock> blocks(40);
    for (ArenaBlock& block : blocks) {
      const auto first = static_cast<int32_t>(random() % 20);
      block = {static_cast<int64_t>(random() % 1000), first,
               first + static_cast<int32_t>(random() % 6)};
    }
    const auto [offsets, size] = PackArena(blocks);
    for (size_t a = 0; a < blocks.size(); ++a) {
      ASSERT_EQ(offsets[a] % kPreferredAlignment, 0);
      ASSERT_LE(offsets[a] + blocks[a].size, size);
      for (size_t b = 0; b < a; ++b) {
        const bool together = blocks[a].first_step <= blocks[b].last_step &&
                              blocks[b].first_step <= blocks[a].last_step;
        const bool overlap = std::max(offsets[a], offsets[b]) <
                             std::min(offsets[a] + blocks[a].size, offsets[b] + blocks[b].size);
        ASSERT_FALSE(together && overlap) << "round " << round;
      }
    }
  }
}

}  // namespace
}  // namespace nnhal
