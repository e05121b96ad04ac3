#include "tests/service/workers/hosted.h"

#include <gtest/gtest.h>

#include <csignal>
#include <fstream>
#include <random>
#include <thread>

#include "driver/driver.h"
#include "service/tenancy/weight_digest.h"
#include "service/workers/host/worker_main.h"
#include "service/workers/worker_device.h"
#include "tests/driver/discrete_backend.h"
#include "tests/driver/watched_backend.h"
#include "vendor/reference/reference_backend.h"

namespace nnhal::workers {
namespace {

class ChangedReference : public WatchedBackend {
 public:
  ChangedReference() : WatchedBackend(reference::CreateBackend()) {}
};

class Queued final : public ChangedReference {
 public:
  Queued() {
    info_.queues = 2;
    info_.work_per_slice = 1;
    info_.reads_constants_only_to_pack = true;
  }

  void Submit(const Submission& submission, Fence& done) override {
    if (submission.completion == nullptr) return inner_->Submit(submission, done);
    *submission.completion = new Later(*inner_, submission, done);
  }

 private:
  struct Later final : Completion {
    Later(Backend& backend, const Submission& submission, Fence& done)
        : run([&backend, submission, &done] { backend.Submit(submission, done); }) {}
    void Finish() override { std::unique_ptr<Later>(this)->run(); }

    std::function<void()> run;
  };
};

class Lost final : public ChangedReference {
 public:
  bool WasLost() const override { return was_lost_; }
  void Submit(const Submission& /*submission*/, Fence& done) override {
    was_lost_ = true;
    done.Signal(absl::UnavailableError("the device is lost"));
  }

 private:
  std::atomic<bool> was_lost_ = false;
};

class Wild final : public ChangedReference {
 public:
  absl::StatusOr<std::unique_ptr<Compilation>> Compile(const Graph& /*graph*/) override {
    struct WildCompilation final : Compilation {
      std::span<const CommandInfo> commands() const override { return {&command, 1}; }
      absl::StatusOr<std::unique_ptr<CommandBuffer>> Record(const MemoryPlan& /*plan*/,
                                                            WeightCache& /*weights*/) override {
        return std::make_unique<CommandBuffer>();
      }
      CommandInfo command = {.writes = {1 << 30}};
    };
    return std::make_unique<WildCompilation>();
  }
};

class Scribbling final : public ChangedReference {
 public:
  void Submit(const Submission& /*submission*/, Fence& /*done*/) override {
    std::minstd_rand noise(getpid());
    std::ifstream maps("/proc/self/maps");
    for (std::string line; std::getline(maps, line);) {
      if (line.find(" rw-s ") == std::string::npos) continue;
      size_t dash = 0;
      // NOLINTBEGIN(performance-no-int-to-ptr): Linux gives the addresses as text.
      auto* word = reinterpret_cast<uint32_t*>(std::stoull(line, &dash, 16));
      const auto* end =
          reinterpret_cast<uint32_t*>(std::stoull(line.substr(dash + 1), nullptr, 16));
      // NOLINTEND(performance-no-int-to-ptr)
      while (word != end) *word++ = noise() >> noise() % 32;
    }
    std::this_thread::sleep_for(std::chrono::hours(1));
  }
};

absl::StatusOr<Backends> Load(const std::vector<std::string>& arguments, const Logger& /*log*/) {
  const std::string& kind = arguments.at(0);
  if (kind == "reference") return Backends{reference::CreateBackend()};
  if (kind == "discrete") return Backends{std::make_shared<DiscreteBackend>()};
  if (kind == "queued") return Backends{std::make_shared<Queued>()};
  if (kind == "lost") return Backends{std::make_shared<Lost>()};
  if (kind == "wild") return Backends{std::make_shared<Wild>()};
  if (kind == "scribbling") return Backends{std::make_shared<Scribbling>()};
  return absl::UnavailableError(Text("there is no ", Quoted(kind)));
}

}  // namespace

Hosted::Hosted(const std::string& kind)
    : supervisor(WorkerSupervisor::Start({.name = kind, .arguments = {kind}}).value()),
      device(CreateWorkerDevice(supervisor, 0, [](std::shared_ptr<Backend> backend) {
        return driver::CreateDevice(std::move(backend), reference::CreateBackend(),
                                    {service::WeightDigest::WithRandomKey().value()});
      })) {}

void Hosted::Crash() const {
  const std::shared_ptr<Worker> worker = supervisor->Current(absl::OkStatus).value();
  kill(worker->pid(), SIGKILL);
  while (!worker->is_ending()) std::this_thread::sleep_for(std::chrono::milliseconds(1));
}

}  // namespace nnhal::workers

int main(int argc, char** argv) {
  nnhal::workers::RunWorkerIfAsked(argc, argv, nnhal::workers::Load);
  testing::InitGoogleTest(&argc, argv);
  nnhal::service::SetLogLevel(nnhal::service::LogLevel::kError);
  return RUN_ALL_TESTS();
}
