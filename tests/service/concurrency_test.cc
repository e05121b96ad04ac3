// The handlers, rings, fences and queues under load in one process, where ThreadSanitizer sees all.
#include <atomic>
#include <thread>

#include "driver/driver.h"
#include "nnhal/v1/burst.pb.h"
#include "proto/burst_ring.h"
#include "proto/call_codec.h"
#include "service/calls/handlers.h"
#include "tests/driver/discrete_backend.h"
#include "tests/support/status_matchers.h"
#include "tests/vts/protocol/models.h"
#include "vendor/reference/reference_backend.h"

namespace nnhal::service {
namespace {

// A client with no transport.
class LocalClient {
 public:
  LocalClient(const Handlers& handlers, LeaseTable& leases, const Peer& peer,
              const ValidatedModel& source)
      : handlers_(handlers), peer_(peer), id(*leases.Open(peer)), lease(*leases.Use(id, peer)) {
    auto prepare = InLease<v1::PrepareModelRequest>();
    prepare.set_device("discrete");
    EXPECT_EQ(proto::Encode(*source, {}, *prepare.mutable_model()), absl::OkStatus());
    model = Call(&Handlers::PrepareModel, prepare)->model();
  }

  template <typename Message>
  Message InLease() const {
    Message message;
    message.set_lease(id);
    return message;
  }

  template <typename Message, typename Response>
  absl::StatusOr<Response> Call(absl::Status (Handlers::*method)(Caller&, const Message&, Response&)
                                    const,
                                const Message& message) const {
    Caller caller = {peer_};
    Response response;
    NNHAL_RETURN_IF_ERROR((handlers_.*method)(caller, message, response));
    return response;
  }

  uint64_t Share(const std::shared_ptr<const Memory>& pool) const {
    return *lease->Add<const Memory>(pool);
  }

  v1::ExecuteRequest RunOn(const std::shared_ptr<Memory>& input,
                           const std::shared_ptr<Memory>& output) const {
    auto run = InLease<v1::ExecuteRequest>();
    run.set_model(model);
    const auto share = [&](const Memory& pool) {
      return Share(&pool == input.get() ? input : output);
    };
    EXPECT_EQ(proto::Encode(vts::RequestOn({input}, {output}), {share}, *run.mutable_request()),
              absl::OkStatus());
    return run;
  }

  // Returns the burst's handle.
  uint64_t OpenBurst() {
    auto request = InLease<v1::CreateBurstRequest>();
    request.set_model(model);
    request.set_ring(Share(memory_));
    return Call(&Handlers::CreateBurst, request)->burst();
  }

  void Post(const v1::ExecuteRequest& run, bool repeats) {
    v1::BurstRequest message;
    *message.mutable_run() = run;
    message.mutable_memory_ids()->Resize(2, -1);
    ring_.requests.Post({++sequence_, repeats, proto::kUnset}, message.SerializeAsString());
  }

  // False if the ring was closed instead.
  bool AwaitReply() {
    while (!ring_.replies.Sleep(sequence_ - 1, std::chrono::seconds(1))) {
    }
    return !ring_.replies.closed();
  }

 private:
  const Handlers& handlers_;
  const Peer peer_;
  const std::shared_ptr<Memory> memory_ = *Memory::CreateShared(proto::BurstRing::kLeastBytes);
  proto::BurstRing ring_ = *proto::BurstRing::In(*memory_);
  uint32_t sequence_ = 0;

 public:
  const std::string id;
  const std::shared_ptr<Lease> lease;
  uint64_t model = 0;
};

class ConcurrencyTest : public testing::Test {
 protected:
  void TearDown() override {
    leases.EndAll();
    for (const Quota& quota : peer.account->quotas) {
      // A fenced run that is cancelled ends in its own time.
      for (const Deadline end = DeadlineAfter(std::chrono::seconds(60));
           quota.used() > 0 && !HasPassed(end);) {
        std::this_thread::yield();
      }
      EXPECT_EQ(quota.used(), 0);
    }
  }

  void OnThreads(const std::function<void(int)>& body) {
    std::vector<std::jthread> threads;
    threads.reserve(6);
    for (int i = 0; i < 6; ++i) threads.emplace_back(body, i);
  }

  Accounts accounts{Policy()};
  const Peer peer = accounts.Identify("user:1", "");
  LeaseTable leases{kLeaseIdleTimeout};
  CacheKey key{""};
  const Handlers handlers{
      {driver::CreateDevice(std::make_shared<DiscreteBackend>(1), reference::CreateBackend())},
      leases,
      key};
};

TEST_F(ConcurrencyTest, PlainBurstAndFencedRunsShareADevice) {
  OnThreads([&](int thread) {
    LocalClient client(handlers, leases, peer,
                       vts::Chain(OperationType::kAdd, 3, Float32Tensor({1})));
    const auto input = vts::PoolOf({0});
    const auto output = vts::PoolOf({0});
    v1::ExecuteFencedRequest fenced;
    const v1::ExecuteRequest& run = *fenced.mutable_run() = client.RunOn(input, output);
    client.OpenBurst();
    for (int i = 0; i < 100; ++i) {
      *reinterpret_cast<float*>(input->data()) = static_cast<float>(i);
      if (thread % 3 == 0) {
        ASSERT_OK(client.Call(&Handlers::Execute, run));
      } else if (thread % 3 == 1) {
        client.Post(run, /*repeats=*/i % 10 != 0);
        ASSERT_TRUE(client.AwaitReply());
      } else {
        auto wait = client.InLease<v1::WaitFenceRequest>();
        wait.set_fence(client.Call(&Handlers::ExecuteFenced, fenced)->fence());
        ASSERT_OK(proto::DecodeStatus(client.Call(&Handlers::WaitFence, wait)->outcome()));
      }
      ASSERT_THAT(vts::ValuesIn(*output), testing::ElementsAre(i + 3));
    }
  });
}

TEST_F(ConcurrencyTest, EndingALeaseStopsEveryKindOfRun) {
  OnThreads([&](int thread) {
    LocalClient client(handlers, leases, peer, vts::EndlessLoop());
    const auto endless = [&] {
      v1::ExecuteRequest run = client.RunOn(vts::PoolOf({1}), vts::PoolOf({0}));
      run.set_loop_timeout_ns(kMaxLoopTimeout.count());
      return run;
    };
    v1::ExecuteFencedRequest fenced;
    *fenced.mutable_run() = endless();
    for (int i = 0; i < 3; ++i)
      fenced.add_wait_for(client.Call(&Handlers::ExecuteFenced, fenced)->fence());
    const auto last = *client.lease->Find<const SyncFence>(fenced.wait_for(2));
    client.OpenBurst();
    client.Post(endless(), /*repeats=*/false);
    const std::jthread plain([&, run = endless()] {
      EXPECT_FALSE(absl::IsDeadlineExceeded(client.Call(&Handlers::Execute, run).status()));
    });
    std::this_thread::sleep_for(std::chrono::milliseconds(5 * thread));
    ASSERT_OK(leases.Close(client.id, peer));
    EXPECT_FALSE(client.AwaitReply());
    EXPECT_FALSE(last->Wait().ok());
  });
}

TEST_F(ConcurrencyTest, NoReaderOfADriverBufferSeesHalfAWrite) {
  const auto device = driver::CreateDevice(reference::CreateBackend(), reference::CreateBackend());
  ASSERT_OK_AND_ASSIGN(const auto model, device->Prepare(vts::Doubler(Float32Tensor({64})), {}));
  ASSERT_OK_AND_ASSIGN(const auto buffer,
                       device->Allocate(*ValidateAllocation({{}, {model}, {}, {{0, 0}}})));
  std::atomic<int> copies = 0;
  OnThreads([&](int thread) {
    const auto pool = vts::PoolOf(vts::Numbers(64, thread));
    const auto request = ValidateRequest(vts::RequestOn({pool}, {buffer}), model->interface());
    for (int i = 0; i < 100; ++i) {
      ASSERT_OK(model->Execute(*request, {}));
      const auto copy = vts::PoolOf(vts::Numbers(64));
      if (!buffer->CopyTo(*copy).ok()) continue;  // Another thread is writing it.
      ++copies;
      ASSERT_THAT(vts::ValuesIn(*copy), testing::Each(vts::ValuesIn(*copy)[0]));
    }
  });
  EXPECT_GT(copies, 0);
}

}  // namespace
}  // namespace nnhal::service
