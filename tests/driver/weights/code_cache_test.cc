#include "driver/weights/code_cache.h"

#include <gtest/gtest.h>

#include <thread>

#include "tests/support/status_matchers.h"

namespace nnhal::driver {
namespace {

class CodeCacheTest : public testing::Test {
 protected:
  WeightCache::Object Find(CodeCache& cache, std::string_view name, const Tenant& tenant) {
    return cache.Find(Recipe(name), tenant, 10, [&]() -> WeightCache::Object {
      return std::shared_ptr<const void>(std::make_shared<int>(++builds_));
    });
  }

  const Quota budget_{"the budget", 30};
  const Tenant one_ = {.account = 1, .memory = {"one", INT64_MAX, {.sources = {{budget_}}}}};
  const Tenant other_ = {.account = 2, .memory = {"other", INT64_MAX, {.sources = {{budget_}}}}};
  int builds_ = 0;
};

TEST_F(CodeCacheTest, IdleCodeStaysChargedUntilAnotherNeedsTheMemory) {
  CodeCache cache;
  const WeightCache::Object in_use = Find(cache, "a", one_);
  for (const char* name : {"b", "b", "a", "c"}) ASSERT_OK(Find(cache, name, one_));
  EXPECT_EQ(builds_, 3);
  EXPECT_EQ(one_.memory.used(), 30);
  ASSERT_OK(other_.memory.Take(20));
  EXPECT_EQ(one_.memory.used(), 10);
}

TEST_F(CodeCacheTest, WhatCannotBePaidForIsNotBuilt) {
  CodeCache cache;
  const Charge all = other_.memory.Take(30).value();
  EXPECT_TRUE(Fails(Find(cache, "a", one_), absl::StatusCode::kResourceExhausted, "the budget"));
  EXPECT_EQ(builds_, 0);
}

TEST_F(CodeCacheTest, IdleCodeGoesAfterAWhile) {
  CodeCache cache(std::chrono::milliseconds(1));
  const WeightCache::Object in_use = Find(cache, "a", one_);
  ASSERT_OK(Find(cache, "b", one_));
  while (one_.memory.used() > 10) std::this_thread::sleep_for(std::chrono::milliseconds(1));
  EXPECT_EQ(*Find(cache, "a", one_), *in_use);
}

}  // namespace
}  // namespace nnhal::driver
