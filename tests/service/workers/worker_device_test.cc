#include <fstream>
#include <numeric>
#include <thread>

#include "service/monitoring/processes.h"
#include "tests/service/workers/hosted.h"
#include "tests/support/status_matchers.h"
#include "tests/vts/protocol/models.h"

namespace nnhal::workers {
namespace {

using absl::StatusCode;
using testing::ElementsAre;
using vts::Numbers;

absl::StatusOr<Numbers> RunOn(const PreparedModel& model, const Numbers& input) {
  const auto output = vts::PoolOf(Numbers(input.size()));
  NNHAL_ASSIGN_OR_RETURN(
      const ValidatedRequest request,
      ValidateRequest(vts::RequestOn({vts::PoolOf(input)}, {output}), model.interface()));
  NNHAL_RETURN_IF_ERROR(model.Execute(request, {}).status());
  return vts::ValuesIn(*output);
}

absl::StatusOr<Numbers> Double(const Device& device, const PrepareOptions& options = {}) {
  NNHAL_ASSIGN_OR_RETURN(const auto model, device.Prepare(vts::Doubler(), options));
  return RunOn(*model, {1, 2});
}

Numbers Count(int64_t size, double first = 0) {
  Numbers numbers(size);
  std::iota(numbers.begin(), numbers.end(), first);
  return numbers;
}

absl::StatusOr<std::shared_ptr<DriverBuffer>> InputBuffer(
    const Device& device, std::shared_ptr<const PreparedModel> model) {
  return device.Allocate(
      ValidateAllocation({.models = {std::move(model)}, .input_roles = {{}}}).value());
}

int SharedMappings(pid_t pid) {
  std::ifstream maps(Text("/proc/", pid, "/maps"));
  int count = 0;
  for (std::string line; std::getline(maps, line);) {
    count += line.find("/memfd:") != std::string::npos ? 1 : 0;
  }
  return count;
}

class EachBackendTest : public testing::TestWithParam<const char*> {
 protected:
  const Hosted hosted_{GetParam()};
  const Device& device_ = *hosted_.device;
};
INSTANTIATE_TEST_SUITE_P(Workers, EachBackendTest,
                         testing::Values("reference", "discrete", "queued"));

TEST_P(EachBackendTest, ConstantsAndArgumentsOfAnySizeArrive) {
  for (const int64_t size : {2, 1024, 1025, 40'000}) {
    ASSERT_OK_AND_ASSIGN(
        const auto model,
        device_.Prepare(vts::Chain(OperationType::kAdd, 3, Float32Tensor({size})), {}));
    EXPECT_EQ(RunOn(*model, Count(size)).value(), Count(size, 3)) << size;
  }
}

TEST_P(EachBackendTest, AGraphMayBeLargerThanALane) {
  ASSERT_OK_AND_ASSIGN(
      const auto model,
      device_.Prepare(vts::Chain(OperationType::kAdd, 1500, Float32Tensor({2})), {}));
  EXPECT_THAT(RunOn(*model, {0, 1}).value(), ElementsAre(1500, 1501));
}

TEST_P(EachBackendTest, ADriverBufferKeepsItsBytes) {
  constexpr int64_t kSize = 50'000;
  ASSERT_OK_AND_ASSIGN(const auto model, device_.Prepare(vts::Doubler(Float32Tensor({kSize})), {}));
  ASSERT_OK_AND_ASSIGN(const auto buffer, InputBuffer(device_, model));
  ASSERT_OK(buffer->CopyFrom(*vts::PoolOf(Count(kSize)), {}));
  const auto copy = vts::PoolOf(Numbers(kSize));
  ASSERT_OK(buffer->CopyTo(*copy));
  EXPECT_EQ(vts::ValuesIn(*copy), Count(kSize));
}

TEST_P(EachBackendTest, ManyThreadsShareIt) {
  std::vector<std::jthread> threads;
  threads.reserve(6);
  for (int i = 0; i < 6; ++i) {
    threads.emplace_back([&, i] {
      const auto chain = vts::Chain(OperationType::kAdd, 4, Float32Tensor({2000}));
      ASSERT_OK_AND_ASSIGN(const auto model, device_.Prepare(chain, {}));
      for (int run = 0; run < 5; ++run) {
        EXPECT_EQ(RunOn(*model, Count(2000, i)).value(), Count(2000, i + 4));
      }
    });
  }
}

TEST(WorkerDeviceTest, WeightsAreSharedAndChargedOnce) {
  constexpr int64_t kSize = 100'000;
  const Hosted hosted("queued");
  const PrepareOptions options = {.tenant = {.memory = Quota("memory", 1 << 30)}};
  const auto chain = [] { return vts::Chain(OperationType::kAdd, 1, Float32Tensor({kSize})); };
  auto first = hosted.device->Prepare(chain(), options).value();
  const int64_t for_one = options.tenant.memory.used();
  auto second = hosted.device->Prepare(chain(), options).value();
  EXPECT_GE(for_one, 4 * kSize);
  EXPECT_LT(options.tenant.memory.used(), for_one + kSize);

  first = nullptr;
  EXPECT_EQ(RunOn(*second, Count(kSize)).value(), Count(kSize, 1));
  second = nullptr;
  EXPECT_EQ(options.tenant.memory.used(), 0);
}

TEST(WorkerDeviceTest, AWorkerLetsGoOfPools) {
  const Hosted hosted("reference");
  const std::shared_ptr<Worker> worker = hosted.supervisor->Current(absl::OkStatus).value();
  for (int i = 0; i < 10; ++i) ASSERT_OK(Double(*hosted.device));
  worker->FinishReleasing();
  EXPECT_LE(SharedMappings(worker->pid()), 2);  // The lanes of this thread and of the janitor.
}

TEST(WorkerDeviceTest, ABackendsErrorKeepsItsCodeAndItsWorker) {
  const Hosted hosted("reference");
  ASSERT_OK_AND_ASSIGN(const auto model, hosted.device->Prepare(vts::TimesTen(1), {}));
  const Request request =
      vts::RequestOn({vts::PoolOf({9}, OperandType::kTensorInt32)}, {vts::PoolOf({0})});
  EXPECT_TRUE(
      IsRefused(model->Execute(ValidateRequest(request, model->interface()).value(), {}), "9"));
  EXPECT_EQ(hosted.supervisor->Report().last_failure, "");
}

TEST(WorkerDeviceTest, AllThatAWorkerHeldEndsWithIt) {
  const Hosted hosted("discrete");
  const PrepareOptions options = {.tenant = {.memory = Quota("memory", 1 << 30)}};
  ASSERT_OK_AND_ASSIGN(const auto model, hosted.device->Prepare(vts::Doubler(), options));
  ASSERT_OK_AND_ASSIGN(auto buffer, InputBuffer(*hosted.device, model));
  ASSERT_OK(buffer->CopyFrom(*vts::PoolOf({1, 2}), {}));
  ASSERT_OK(RunOn(*model, {1, 2}));
  hosted.Crash();

  for (const absl::Status& status :
       {RunOn(*model, {1, 2}).status(), buffer->CopyTo(*vts::PoolOf({0, 0})),
        InputBuffer(*hosted.device, model).status(), model->Describe().status()}) {
    EXPECT_EQ(ErrorStatusOf(status), ErrorStatus::kDeadObject) << status;
    EXPECT_TRUE(Fails(status, StatusCode::kUnavailable, "it was ended by SIGKILL"));
  }
  buffer = nullptr;
  EXPECT_EQ(options.tenant.memory.used(), 0);
  EXPECT_THAT(Double(*hosted.device).value(), ElementsAre(2, 4));
  EXPECT_EQ(hosted.supervisor->Report().restarts, 1);
}

TEST(WorkerDeviceTest, AnIdleModelOfAnEarlierWorkerLeavesRoomForANewOne) {
  constexpr int64_t kSize = 100'000;
  const Hosted hosted("reference");
  const PrepareOptions options = {.tenant = {.memory = Quota("memory", 1 << 30)}};
  const auto chain = [] { return vts::Chain(OperationType::kAdd, 1, Float32Tensor({kSize})); };
  ASSERT_OK_AND_ASSIGN(const auto idle, hosted.device->Prepare(chain(), options));
  const int64_t for_one = options.tenant.memory.used();
  hosted.Crash();
  ASSERT_OK_AND_ASSIGN(const auto again, hosted.device->Prepare(chain(), options));
  EXPECT_EQ(options.tenant.memory.used(), for_one);
}

TEST(WorkerDeviceTest, APoolKeepsNoDescriptorOfAnEarlierWorker) {
  const Hosted hosted("reference");
  const Request request = vts::RequestOn({vts::PoolOf({1, 2})}, {vts::PoolOf({0, 0})});
  std::vector<int64_t> counts;
  for (int life = 0; life < 3; ++life) {
    ASSERT_OK_AND_ASSIGN(const auto model, hosted.device->Prepare(vts::Doubler(), {}));
    ASSERT_OK(model->Execute(ValidateRequest(request, model->interface()).value(), {}));
    hosted.Crash();
    ASSERT_OK(hosted.supervisor->Current(absl::OkStatus));
    counts.push_back(service::OpenDescriptors());
  }
  EXPECT_EQ(counts.back(), counts.front());
}

TEST(WorkerDeviceTest, ALostDeviceGetsANewWorker) {
  const Hosted hosted("lost");
  const absl::Status status = Double(*hosted.device).status();
  EXPECT_EQ(ErrorStatusOf(status), ErrorStatus::kDeviceUnavailable);
  EXPECT_TRUE(Fails(status, StatusCode::kUnavailable, "it lost its device"));
  ASSERT_OK(hosted.device->Prepare(vts::Doubler(), {}));
  EXPECT_EQ(hosted.supervisor->Report().restarts, 1);
}

TEST(WorkerDeviceTest, AModelThatEndsItsWorkerTwiceIsBarredForItsClientAlone) {
  const Hosted hosted("lost");
  for (int i = 0; i < 2; ++i) {
    EXPECT_TRUE(Fails(Double(*hosted.device), StatusCode::kUnavailable, "it lost its device"));
  }
  EXPECT_TRUE(Fails(Double(*hosted.device), StatusCode::kUnavailable, "again and again"));
  ASSERT_OK(hosted.device->Prepare(vts::SumAndDifference(), {}));
  ASSERT_OK(hosted.device->Prepare(vts::Doubler(), {.tenant = {.client = 1}}));
}

TEST(WorkerDeviceTest, AnImpossibleReplyEndsTheWorker) {
  const Hosted hosted("wild");
  EXPECT_TRUE(Fails(Double(*hosted.device), StatusCode::kUnavailable, "command 0 is impossible"));
}

TEST(WorkerDeviceTest, NoiseInALaneEndsTheWorker) {
  const Hosted hosted("scribbling");
  for (uint64_t account = 0; account < 3; ++account) {
    EXPECT_TRUE(Fails(Double(*hosted.device, {.tenant = {.account = account}}),
                      StatusCode::kUnavailable, "worker has failed"));
  }
}

TEST(WorkerSupervisorTest, ALoadersErrorComesBack) {
  EXPECT_TRUE(Fails(WorkerSupervisor::Start({.arguments = {"such thing"}}),
                    StatusCode::kUnavailable, R"(there is no "such thing")"));
}

TEST(WorkerSupervisorTest, KnownDevicesHaveNoProcessUntilTheyAreUsed) {
  WorkerSupervisor supervisor({.arguments = {"reference"}},
                              Hosted("reference").supervisor->devices());
  EXPECT_EQ(supervisor.Report().pid, 0);
  ASSERT_OK_AND_ASSIGN(const auto worker, supervisor.Current(absl::OkStatus));
  EXPECT_EQ(supervisor.Report().pid, worker->pid());
}

TEST(WorkerSupervisorTest, AWorkerWithOtherDevicesIsNotUsed) {
  WorkerSupervisor supervisor({.arguments = {"reference"}}, {{.name = "another"}});
  EXPECT_TRUE(Fails(supervisor.Current(absl::OkStatus), StatusCode::kUnavailable, "have changed"));
  EXPECT_GE(supervisor.Report().restarts, 4);  // After 50, 100, 200 and 400 ms.
}

}  // namespace
}  // namespace nnhal::workers
