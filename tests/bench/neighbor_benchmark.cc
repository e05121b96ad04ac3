// Runs each worst model on a device of a new daemon, and prints what that does to others: a small
// neighbor's latency, and how long a deadline and the owner's death take to end the run.
//
// A run has ended when the daemon's status says so, since a client may give up before that. Asking
// takes about a millisecond, which is in the figures.
#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include <CLI/CLI.hpp>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <filesystem>
#include <iostream>
#include <regex>
#include <thread>

#include "client/client.h"
#include "client/daemon_status.h"
#include "client/model_builder.h"
#include "tests/worst_models/worst_models.h"

namespace nnhal::worst {
namespace {

using namespace std::chrono_literals;  // NOLINT(google-build-using-namespace)

constexpr double kLatencyGoal = 10;
constexpr double kEndGoal = 20;

struct Flags {
  std::string device = "cpu";
  std::string filter;
  int32_t side = 8192;
  int samples = 100;
  std::vector<std::string> daemon_flags;

  // For the copy of this program that is there to be killed.
  std::string hog;
  std::vector<int> pools;
};

double MillisecondsSince(Deadline start) {
  return std::chrono::duration<double, std::milli>(BootClock::now() - start).count();
}

class Child {
 public:
  explicit Child(std::vector<std::string> command) {
    std::vector<char*> argv;
    argv.reserve(command.size() + 1);
    for (std::string& argument : command) argv.push_back(argument.data());
    argv.push_back(nullptr);
    if (posix_spawn(&pid_, argv[0], nullptr, nullptr, argv.data(), environ) != 0) pid_ = 0;
  }
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child() {
    Kill();
    if (pid_ > 0) waitpid(pid_, nullptr, 0);
  }

  void Kill() const {
    if (pid_ > 0) kill(pid_, SIGKILL);
  }

 private:
  pid_t pid_ = 0;
};

absl::Status Await(std::string_view what, const std::function<bool()>& condition) {
  for (const Deadline end = DeadlineAfter(30s); !condition(); std::this_thread::sleep_for(500us)) {
    if (HasPassed(end)) return GeneralFailure("gave up waiting until ", what);
  }
  return absl::OkStatus();
}

// A worst model that is ready to run.
struct Hog {
  std::shared_ptr<PreparedModel> model;
  ValidatedRequest request;
};

struct Pools {
  std::shared_ptr<Memory> zeros;
  std::shared_ptr<Memory> results;
};

absl::StatusOr<Hog> Prepare(const Flags& flags, const Client& client, const Pools& pools,
                            const WorstModel& worst) {
  NNHAL_ASSIGN_OR_RETURN(const DeviceEntry entry, client.FindDevice(flags.device));
  NNHAL_ASSIGN_OR_RETURN(const ValidatedModel source, worst.build(flags.side));
  NNHAL_ASSIGN_OR_RETURN(const auto model, entry.device->Prepare(source, {}));
  const ModelInterface& interface = model->interface();
  NNHAL_ASSIGN_OR_RETURN(
      const ValidatedRequest request,
      ValidateRequest(RequestFor(interface, pools.zeros, pools.results), interface));
  return Hog{model, request};
}

absl::Status RunUntilKilled(const Flags& flags) {
  const auto map = [](int fd, int64_t size) {
    return Memory::MapShared(UniqueFd(fd), 0, size, PROT_READ | PROT_WRITE);
  };
  Pools pools;
  NNHAL_ASSIGN_OR_RETURN(pools.zeros, map(flags.pools[0], InputPoolBytes(flags.side)));
  NNHAL_ASSIGN_OR_RETURN(pools.results, map(flags.pools[1], OutputPoolBytes(flags.side)));
  NNHAL_ASSIGN_OR_RETURN(const Client client, Client::Connect());
  const std::vector<WorstModel> models = WorstModels();
  NNHAL_ASSIGN_OR_RETURN(
      const Hog hog,
      Prepare(flags, client, pools, *std::ranges::find(models, flags.hog, &WorstModel::name)));
  while (true) {
    const absl::Status status = hog.model->Execute(hog.request, {}).status();
    if (!status.ok() && !absl::IsDeadlineExceeded(status)) return status;  // A loop times out.
  }
}

// All in milliseconds.
struct Figures {
  double p99 = 0;
  double deadline = 0;
  double kill = 0;
};

class Benchmark {
 public:
  Benchmark(const Flags& flags, Client client, Pools pools, Execution neighbor)
      : flags_(flags),
        client_(std::move(client)),
        pools_(std::move(pools)),
        neighbor_(std::move(neighbor)) {}

  absl::StatusOr<Figures> Measure(const WorstModel& worst) {
    Figures figures;
    NNHAL_ASSIGN_OR_RETURN(figures.deadline, TimeDeadline(worst));
    const RunStatistics before = Statistics();
    const UniqueFd inherited[] = {UniqueFd(dup(pools_.zeros->fd())),
                                  UniqueFd(dup(pools_.results->fd()))};
    const Child hog({"/proc/self/exe", "--device", flags_.device, "--side", Text(flags_.side),
                     "--hog", worst.name, "--pools", Text(inherited[0].get()),
                     Text(inherited[1].get())});
    NNHAL_RETURN_IF_ERROR(Await("the model runs", [&] {
      const RunStatistics now = Statistics();
      return now.queue_depth > 0 || now.runs > before.runs;
    }));
    NNHAL_ASSIGN_OR_RETURN(figures.p99, TimeNeighbor());
    const Deadline killed = BootClock::now();
    hog.Kill();
    NNHAL_RETURN_IF_ERROR(AwaitIdle());
    figures.kill = MillisecondsSince(killed);
    return figures;
  }

 private:
  RunStatistics Statistics() const {
    for (const DaemonStatus& daemon : GetDaemonStatus().value_or(std::vector<DaemonStatus>())) {
      for (const DeviceStatus& device : daemon.devices) {
        if (device.name == flags_.device) return device.statistics;
      }
    }
    return {.queue_depth = -1};
  }

  absl::Status AwaitIdle() const {
    return Await("the device is idle", [&] { return Statistics().queue_depth == 0; });
  }

  // 0 if the run ends before its deadline.
  absl::StatusOr<double> TimeDeadline(const WorstModel& worst) const {
    NNHAL_ASSIGN_OR_RETURN(const Hog hog, Prepare(flags_, client_, pools_, worst));
    const Deadline deadline = DeadlineAfter(20ms);
    absl::Status status = hog.model->Execute(hog.request, {.deadline = deadline}).status();
    if (!status.ok() && !absl::IsDeadlineExceeded(status)) return status;
    NNHAL_RETURN_IF_ERROR(AwaitIdle());
    return std::max(MillisecondsSince(deadline), 0.0);
  }

  absl::StatusOr<double> TimeNeighbor() {
    std::vector<double> times;
    for (int i = 0; i < flags_.samples; ++i) {
      std::this_thread::sleep_for(1ms);
      const Deadline start = BootClock::now();
      NNHAL_RETURN_IF_ERROR(neighbor_.Run().status());
      times.push_back(MillisecondsSince(start));
    }
    std::ranges::sort(times);
    return times[(times.size() * 99 - 1) / 100];
  }

  const Flags& flags_;
  const Client client_;
  const Pools pools_;
  Execution neighbor_;
};

absl::StatusOr<Execution> MakeNeighbor(const Flags& flags, const Client& client) {
  ModelBuilder builder;
  builder.Output(builder.Apply(OperationType::kLogistic, {builder.Input(Float32Tensor({256}))}));
  NNHAL_ASSIGN_OR_RETURN(const ValidatedModel model, builder.Build());
  NNHAL_ASSIGN_OR_RETURN(const CompiledModel compiled,
                         client.Compile(model, {.devices = {flags.device}}));
  NNHAL_ASSIGN_OR_RETURN(Execution execution, Execution::Create(compiled));
  for (int i = 0; i < 10; ++i) NNHAL_RETURN_IF_ERROR(execution.Run().status());
  return execution;
}

absl::StatusOr<std::shared_ptr<Memory>> FilledPool(int64_t size) {
  NNHAL_ASSIGN_OR_RETURN(std::shared_ptr<Memory> pool, Memory::CreateShared(size));
  std::memset(pool->data(), 0, size);
  return pool;
}

absl::Status MeasureAll(const Flags& flags) {
  NNHAL_RETURN_IF_ERROR(Await("the daemon answers", [] { return GetDaemonStatus().ok(); }));
  NNHAL_ASSIGN_OR_RETURN(const Client client, Client::Connect());
  NNHAL_ASSIGN_OR_RETURN(Execution neighbor, MakeNeighbor(flags, client));
  Pools pools;
  NNHAL_ASSIGN_OR_RETURN(pools.zeros, FilledPool(InputPoolBytes(flags.side)));
  NNHAL_ASSIGN_OR_RETURN(pools.results, FilledPool(OutputPoolBytes(flags.side)));
  Benchmark benchmark(flags, client, pools, std::move(neighbor));

  const auto print = [](const std::string& name, const Figures& row) {
    std::printf("| %-42s | %7.2f | %7.2f | %7.2f |\n", name.c_str(), row.p99, row.deadline,
                row.kill);
    std::fflush(stdout);
  };
  std::puts("| Model | Neighbor's p99, ms | Deadline | Kill |\n|---|---:|---:|---:|");
  const std::regex filter(flags.filter);
  Figures highest;
  int measured = 0;
  int missed = 0;
  int declined = 0;
  for (const WorstModel& worst : WorstModels()) {
    if (!std::regex_search(worst.name, filter)) continue;
    const absl::StatusOr<Figures> row = benchmark.Measure(worst);
    if (absl::IsUnimplemented(row.status()) || absl::IsResourceExhausted(row.status())) {
      ++declined;
      continue;
    }
    if (!row.ok()) return WithContext(row.status(), worst.name);
    print(worst.name, *row);
    highest = {std::max(highest.p99, row->p99), std::max(highest.deadline, row->deadline),
               std::max(highest.kill, row->kill)};
    ++measured;
    if (row->p99 >= kLatencyGoal || std::max(row->deadline, row->kill) > kEndGoal) ++missed;
  }
  print("The highest", highest);
  std::cout << '\n'
            << missed << " of " << measured << " models miss the goals of " << kLatencyGoal
            << " and " << kEndGoal << " ms. The device declined " << declined
            << " more, or had no memory for them.\n";
  return absl::OkStatus();
}

absl::Status MeasureOnNewDaemon(const Flags& flags) {
  std::string folder = std::filesystem::temp_directory_path() / "nnhal-XXXXXX";
  if (mkdtemp(folder.data()) == nullptr) return SystemError("cannot make a folder");
  const std::string address = Text("unix:", folder, "/daemon.sock");
  setenv("NNHAL_TARGET", address.c_str(), 1);
  std::vector<std::string> command = {NNHALD, "--listen", address, "--log-level=error"};
  command.insert(command.end(), flags.daemon_flags.begin(), flags.daemon_flags.end());
  const Child daemon(command);
  absl::Status status = MeasureAll(flags);
  std::filesystem::remove_all(folder);
  return status;
}

}  // namespace
}  // namespace nnhal::worst

int main(int argc, char** argv) {
  nnhal::worst::Flags flags;
  CLI::App app("Measures what the worst model of each operation does to others.",
               "neighbor_benchmark");
  app.option_defaults()->always_capture_default();
  app.add_option("--device", flags.device);
  app.add_option("--filter", flags.filter, "A regular expression for the models' names");
  app.add_option("--side", flags.side, "The square root of the size of the largest tensors");
  app.add_option("--samples", flags.samples, "How often the neighbor runs beside each model")
      ->check(CLI::PositiveNumber);
  app.add_option("daemon_flags", flags.daemon_flags, "For nnhald, after --");
  app.add_option("--hog", flags.hog)->group("");
  app.add_option("--pools", flags.pools)->expected(2)->group("");
  CLI11_PARSE(app, argc, argv);
  const absl::Status status = flags.hog.empty() ? nnhal::worst::MeasureOnNewDaemon(flags)
                                                : nnhal::worst::RunUntilKilled(flags);
  if (!status.ok()) std::cerr << "neighbor_benchmark: " << status.message() << '\n';
  return status.ok() ? 0 : 1;
}
