#include "service/monitoring/monitor.h"

#include <unistd.h>

#include <thread>

#include "driver/driver.h"
#include "tests/support/status_matchers.h"
#include "tests/vts/protocol/models.h"
#include "vendor/reference/reference_backend.h"

namespace nnhal::service {
namespace {

using std::chrono::microseconds;
using std::chrono::nanoseconds;

TEST(LatencyHistogramTest, EachBucketEndsAtItsBound) {
  for (int bucket = 0; bucket + 1 < Latencies::kBuckets; ++bucket) {
    const nanoseconds bound = Latencies::UpperBound(bucket);
    EXPECT_EQ(Latencies::BucketOf(bound), bucket);
    EXPECT_EQ(Latencies::BucketOf(bound + nanoseconds(1)), bucket + 1);
  }
  EXPECT_EQ(Latencies::BucketOf(nanoseconds::min()), 0);
  EXPECT_EQ(Latencies::BucketOf(nanoseconds::max()), Latencies::kBuckets - 1);
}

TEST(LatencyHistogramTest, GivesPercentilesWithinSevenPercent) {
  for (int64_t step = 20; step < 1'000'000'000; step = step * 3 / 2) {
    LatencyHistogram histogram;
    for (int i = 1; i <= 100; ++i) histogram.Add(nanoseconds(i * step));
    const Latencies read = histogram.Read();
    EXPECT_EQ(read.count(), 100);
    EXPECT_NEAR(read.sum.count() * 1e9 / step, 5050, 1e-3);
    for (const int percent : {50, 99}) {
      EXPECT_NEAR(read.Percentile(percent).count(), percent * step, 0.07 * percent * step);
    }
  }
  EXPECT_EQ(Latencies().Percentile(50), nanoseconds(0));
}

TEST(LatencyHistogramTest, CountsExactlyUpToAPowerOfTwo) {
  LatencyHistogram histogram;
  for (int i = 1; i <= 2000; ++i) histogram.Add(microseconds(i));
  for (const int bound : {2, 64, 1024}) {
    EXPECT_EQ(histogram.Read().CountUpTo(microseconds(bound)), bound);
  }
}

Policy WithGuestSocket() {
  Policy policy;
  policy.AddQuota("socket:unix:/guests", "models=5").IgnoreError();
  return policy;
}

class MonitorTest : public testing::Test {
 protected:
  // A model in a new lease.
  std::shared_ptr<const ServedModel> Serve(const Peer& peer) {
    auto model = std::make_shared<const ServedModel>(
        prepared, Priority::kHigh, std::make_shared<ModelMeter>(meter, microseconds(2500)));
    EXPECT_TRUE((*leases.Use(*leases.Open(peer), peer))->Add<const ServedModel>(model).ok());
    return model;
  }

  v1::RunStatistics Totals() const { return monitor.Report(root).devices(0).statistics(); }

  Accounts accounts{WithGuestSocket()};
  const Peer root = accounts.Identify("user:0", "unix:/main");
  const Peer alice = accounts.Identify("user:4000001", "unix:/main");
  const Peer bob = accounts.Identify("user:4000002", "unix:/main");
  LeaseTable leases{kLeaseIdleTimeout};
  const std::shared_ptr<DeviceMeter> meter = std::make_shared<DeviceMeter>("reference");
  const Monitor monitor{"1.2.3", {meter}, leases, accounts};
  const std::shared_ptr<const PreparedModel> prepared =
      *driver::CreateDevice(reference::CreateBackend(), reference::CreateBackend())
           ->Prepare(vts::Doubler(), {});
  const ValidatedRequest request = *ValidateRequest(
      vts::RequestOn({vts::PoolOf({1, 2})}, {vts::PoolOf({1, 2})}), prepared->interface());
};

TEST_F(MonitorTest, CountsRunsAndKeepsThemWhenTheModelGoes) {
  auto model = Serve(alice);
  for (int i = 0; i < 3; ++i) ASSERT_OK(model->Execute(request, {}));
  EXPECT_FALSE(model->Execute(request, {.deadline = BootClock::now()}).ok());
  const auto listed = monitor.Report(root).clients(0).models(0);
  EXPECT_EQ(std::tuple(listed.device(), listed.priority(), listed.prepare_ms()),
            std::tuple("reference", "high", 2.5));
  EXPECT_EQ(std::pair(listed.statistics().runs(), listed.statistics().failures()),
            std::pair(3L, 1L));
  model = nullptr;
  leases.EndAll();
  EXPECT_EQ(monitor.Report(root).devices(0).models(), 0);
  EXPECT_EQ(std::pair(Totals().runs(), Totals().failures()), std::pair(3L, 1L));
  EXPECT_GT(Totals().median_us(), 0);
}

TEST_F(MonitorTest, AFencedRunIsQueuedUntilItEnds) {
  const auto model = Serve(alice);
  for (const absl::Status& signal : {absl::OkStatus(), absl::InternalError("no frame")}) {
    const auto gate = std::make_shared<Fence>();
    ASSERT_OK_AND_ASSIGN(const auto run, model->ExecuteFenced(request, {}, {.wait_for = {gate}}));
    EXPECT_EQ(Totals().queue_depth(), 1);
    EXPECT_EQ(monitor.Report(bob).devices(0).statistics().queue_depth(), 1);
    gate->Signal(signal);
    EXPECT_EQ(run->Wait().ok(), signal.ok());
    EXPECT_EQ(std::tuple(Totals().queue_depth(), Totals().runs(), Totals().failures()),
              std::tuple(0, 1, signal.ok() ? 0 : 1));
  }
}

TEST_F(MonitorTest, OnlyOperatorsSeeOthers) {
  ASSERT_OK(Serve(alice)->Execute(request, {}));
  Serve(bob);
  const Peer guest_root = accounts.Identify("user:0", "unix:/guests");
  Serve(accounts.Identify("user:4000003", "unix:/guests"));
  for (const Peer& viewer : {root, accounts.Identify(Text("user:", geteuid()), "unix:/main")}) {
    EXPECT_EQ(monitor.Report(viewer).clients_size(), 3);
  }
  for (const Peer& viewer : {bob, guest_root, accounts.Identify("certificate:user:0", "a:1")}) {
    SCOPED_TRACE(viewer.name);
    const v1::GetStatusResponse report = monitor.Report(viewer);
    const int own = viewer == bob ? 1 : 0;
    EXPECT_FALSE(report.shows_all());
    EXPECT_EQ(std::tuple(report.client_count(), report.devices(0).models(), report.accounts_size()),
              std::tuple(own, own, 1));
    EXPECT_EQ(report.devices(0).statistics().runs() + report.resident_bytes(), 0);
    for (const char* other : {"4000001", "4000003"}) {
      EXPECT_EQ(report.SerializeAsString().find(other), std::string::npos);
    }
  }
}

TEST_F(MonitorTest, NamesAndSharersAreSeenOnlyByThoseWhoSeeTheirClient) {
  const auto weighty = *driver::CreateDevice(reference::CreateBackend(), reference::CreateBackend())
                            ->Prepare(vts::Chain(OperationType::kAdd, 1, Float32Tensor({100})), {});
  for (Peer peer : {alice, bob}) {
    peer.command_line = "serve --password=" + peer.name;
    const auto model = std::make_shared<const ServedModel>(
        weighty, Priority::kHigh, std::make_shared<ModelMeter>(meter, nanoseconds(1)),
        std::string(5000, '/') + peer.name);
    ASSERT_OK((*leases.Use(*leases.Open(peer), peer))->Add<const ServedModel>(model));
  }
  const v1::GetStatusResponse::Client client = monitor.Report(root).clients(0);
  EXPECT_EQ(client.command_line(), "serve --password=user:4000001");
  EXPECT_THAT(client.models(0).name(),
              testing::AllOf(testing::SizeIs(kMaxNameBytes), testing::EndsWith(alice.name)));
  EXPECT_GE(client.shared_bytes(), 400);
  EXPECT_EQ(monitor.Report(bob).clients(0).shared_bytes(), 0);
  EXPECT_EQ(monitor.Report(bob).SerializeAsString().find(alice.name), std::string::npos);
}

TEST_F(MonitorTest, AReportIsBoundedAndIsValidWhateverTheNames) {
  const Peer odd = accounts.Identify("certificate:\xff\n", "a:1");
  for (int i = 0; i < 1010; ++i) Serve(odd);
  v1::GetStatusResponse report;
  ASSERT_TRUE(report.ParseFromString(monitor.Report(root).SerializeAsString()));
  EXPECT_EQ(std::tuple(report.client_count(), report.clients_size(), report.devices(0).models()),
            std::tuple(1010, 1000, 1010));
  EXPECT_EQ(report.clients(0).peer(), R"("certificate:\xff\x0a")");
}

TEST_F(MonitorTest, LosesNoRunWhileClientsComeAndGo) {
  std::vector<std::jthread> threads;
  for (const Peer* peer : {&alice, &bob}) {
    threads.emplace_back([this, peer] {
      for (int i = 0; i < 50; ++i) {
        ASSERT_OK_AND_ASSIGN(const std::string id, leases.Open(*peer));
        const ServedModel model(prepared, {}, std::make_shared<ModelMeter>(meter, nanoseconds(1)));
        ASSERT_OK(model.Execute(request, {}));
        EXPECT_GT(Totals().runs(), i);
        ASSERT_OK(leases.Close(id, *peer));
      }
    });
  }
  threads.clear();
  EXPECT_EQ(Totals().runs(), 100);
}

}  // namespace
}  // namespace nnhal::service
