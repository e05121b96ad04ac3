#include "driver/compile/in_place.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "driver/compile/memory_planner.h"

namespace nnhal::driver {
namespace {

using testing::ElementsAre;

enum : TensorId { kUpdate, kCache, kTemporary, kOther, kNewCache, kCount };

CommandInfo Read(TensorId from, TensorId to) { return {.reads = {from}, .writes = {to}}; }

CommandInfo View(TensorId from, TensorId to) {
  return {.reads = {from}, .writes = {to}, .aliases = {{to, from}}};
}

CommandInfo Update(TensorId from, TensorId with, TensorId to) {
  return {.reads = {from, with}, .writes = {to}, .updates = from};
}

// The graph takes kUpdate and kCache, and gives kOther and kNewCache.
std::vector<int32_t> Find(const std::vector<CommandInfo>& commands) {
  const Graph graph = {.tensors = std::vector<Tensor>(kCount, {{ElementType::kFloat32, {16}}}),
                       .inputs = {kUpdate, kCache},
                       .outputs = {kOther, kNewCache}};
  return FindUpdatedInputs(graph, commands, PlanMemory(graph, commands, /*reuse=*/true));
}

TEST(InPlaceTest, AnUpdateMayLieOverAnInputThatNothingReadsLater) {
  const CommandInfo update = Update(kCache, kUpdate, kNewCache);
  EXPECT_THAT(Find({Read(kCache, kOther), update}), ElementsAre(kNoInput, 1));
  EXPECT_THAT(Find({update, Read(kNewCache, kOther)}), ElementsAre(kNoInput, 1));
  EXPECT_THAT(Find({update, Read(kCache, kOther)}), ElementsAre(kNoInput, kNoInput));
  EXPECT_THAT(Find({Read(kCache, kNewCache), Read(kCache, kOther)}), ElementsAre());
}

TEST(InPlaceTest, AViewCountsAsItsBase) {
  EXPECT_THAT(Find({View(kCache, kTemporary), Update(kTemporary, kUpdate, kNewCache)}),
              ElementsAre(kNoInput, 1));
  EXPECT_THAT(Find({Update(kCache, kUpdate, kTemporary), View(kTemporary, kNewCache)}),
              ElementsAre(kNoInput, 1));
  EXPECT_THAT(Find({View(kCache, kTemporary), Update(kCache, kUpdate, kNewCache),
                    Read(kTemporary, kOther)}),
              ElementsAre(kNoInput, kNoInput));
  EXPECT_THAT(Find({View(kCache, kTemporary), Update(kCache, kTemporary, kNewCache)}),
              ElementsAre(kNoInput, kNoInput));
}

TEST(InPlaceTest, OfTwoUpdatesOfOneInputOnlyTheLastIsInPlace) {
  EXPECT_THAT(Find({Update(kCache, kUpdate, kOther), Update(kCache, kUpdate, kNewCache)}),
              ElementsAre(kNoInput, 1));
}

TEST(InPlaceTest, BothEndsMustBeArguments) {
  EXPECT_THAT(Find({Read(kCache, kTemporary), Update(kTemporary, kUpdate, kNewCache)}),
              ElementsAre(kNoInput, kNoInput));
  EXPECT_THAT(Find({Read(kCache, kOther), Update(kOther, kUpdate, kNewCache)}),
              ElementsAre(kNoInput, kNoInput));
}

}  // namespace
}  // namespace nnhal::driver
