#include "service/calls/load_queue.h"

#include <atomic>
#include <future>
#include <thread>

#include "hal/base/checkpoint.h"
#include "tests/support/status_matchers.h"

namespace nnhal::service {
namespace {

using std::chrono::milliseconds;

absl::Status Nothing() { return absl::OkStatus(); }

// A load that has begun, and is blocked until this is destroyed.
class BlockedLoad {
 public:
  BlockedLoad(LoadQueue& queue, const Peer& peer) {
    thread_ = std::jthread([this, &queue, peer] {
      ASSERT_OK(queue.Run(peer, {}, [this] {
        began_.set_value();
        may_end_.get_future().wait();
        return absl::OkStatus();
      }));
    });
    has_begun_.wait();
  }
  BlockedLoad(const BlockedLoad&) = delete;
  BlockedLoad& operator=(const BlockedLoad&) = delete;
  ~BlockedLoad() { may_end_.set_value(); }

 private:
  std::promise<void> began_;
  std::future<void> has_begun_ = began_.get_future();
  std::promise<void> may_end_;
  std::jthread thread_;
};

class LoadQueueTest : public testing::Test {
 protected:
  Peer PeerWith(std::string_view limits, const std::string& name = "user:1") {
    if (accounts_ == nullptr) {
      Policy policy;
      EXPECT_EQ(policy.AddQuota("default", limits), absl::OkStatus());
      accounts_ = std::make_unique<Accounts>(policy);
    }
    return accounts_->Identify(name, "unix:test");
  }

  void AwaitUnplaced(int64_t count) const {
    while (queue.unplaced_count() != count) std::this_thread::yield();
  }

  LoadQueue queue{/*lanes=*/1};

 private:
  std::unique_ptr<Accounts> accounts_;
};

TEST_F(LoadQueueTest, LoadsPastTheQuotaWaitAndGoInOrder) {
  const Peer peer = PeerWith("prepares=1");
  std::vector<int> order;
  {
    std::vector<std::jthread> threads;
    const BlockedLoad first(queue, peer);
    for (int i = 0; i < 5; ++i) {
      threads.emplace_back([&, i] {
        ASSERT_OK(queue.Run(peer, {}, [&] {
          order.push_back(i);
          return absl::OkStatus();
        }));
      });
      AwaitUnplaced(i + 1);
    }
  }
  EXPECT_THAT(order, testing::ElementsAre(0, 1, 2, 3, 4));
  EXPECT_EQ((*peer.account)[Resource::kPrepares].used(), 0);
}

TEST_F(LoadQueueTest, AWaitEndsAtItsDeadlineOrWhenItIsCancelled) {
  const Peer peer = PeerWith("prepares=1");
  const BlockedLoad first(queue, peer);
  EXPECT_TRUE(Fails(queue.Run(peer, {.deadline = DeadlineAfter(milliseconds(2))}, Nothing),
                    absl::StatusCode::kDeadlineExceeded, "while waiting for other loads"));
  {
    const std::jthread waiter([&](const std::stop_token& stopped) {
      EXPECT_TRUE(absl::IsCancelled(queue.Run(peer, {.cancellation = stopped}, Nothing)));
    });
    AwaitUnplaced(1);
  }
  EXPECT_EQ(queue.unplaced_count(), 0);
}

TEST_F(LoadQueueTest, ALoadThatIsBlockedLosesItsLane) {
  const BlockedLoad first(queue, PeerWith("prepares=1"));
  ASSERT_OK(queue.Run(PeerWith("", "user:2"), {}, Nothing));
}

TEST_F(LoadQueueTest, ALoadIsAbandonedAtACheckpoint) {
  const auto endless = []() -> absl::Status {
    while (true) Checkpoint(1);
  };
  const Peer peer = PeerWith("prepares=1");
  EXPECT_TRUE(absl::IsDeadlineExceeded(
      queue.Run(peer, {.deadline = DeadlineAfter(milliseconds(10))}, endless)));
  ASSERT_OK(queue.Run(peer, {}, Nothing));
}

TEST_F(LoadQueueTest, AnAccountGetsEveryOtherTurnBesideManyLoadsOfAnother) {
  constexpr int kHeavyLoads = 16;
  const Peer heavy = PeerWith("prepares=64");
  const Peer light = PeerWith("", "user:2");
  std::atomic<int> begun = 0;
  std::atomic<int> turns = 0;

  // Each pass outlasts a turn, and takes no CPU.
  const auto pass = [&] {
    ++turns;
    std::this_thread::sleep_for(milliseconds(5));
    Checkpoint(kStepsBetweenPolls);
  };
  std::vector<std::jthread> threads;
  threads.reserve(kHeavyLoads);
  for (int i = 0; i < kHeavyLoads; ++i) {
    threads.emplace_back([&](const std::stop_token& stopped) {
      EXPECT_TRUE(
          absl::IsCancelled(queue.Run(heavy, {.cancellation = stopped}, [&]() -> absl::Status {
            for (++begun;;) pass();
          })));
    });
  }
  while (begun < kHeavyLoads) std::this_thread::sleep_for(milliseconds(1));
  constexpr int kPasses = 10;
  const int before = turns;
  ASSERT_OK(queue.Run(light, {}, [&] {
    for (int i = 0; i < kPasses; ++i) pass();
    return absl::OkStatus();
  }));
  EXPECT_LT(turns - before, kPasses * kHeavyLoads / 2);  // It is about 2 * kPasses.
}

}  // namespace
}  // namespace nnhal::service
