#include "service/workers/host/worker_main.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <list>
#include <thread>

#include "hal/base/thread.h"
#include "service/workers/host/backend_server.h"
#include "service/workers/host/confinement.h"
#include "service/workers/wire/control.h"

namespace nnhal::workers {
namespace {

void Tell(const control::ToDaemon& message) {
  // If the daemon has gone, this process is about to.
  control::Send(kControlSocket, message, Blocking::kYes).IgnoreError();
}

void PrepareProcess() {
  prctl(PR_SET_NAME, "nnhald-worker");
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  fcntl(kControlSocket, F_SETFD, FD_CLOEXEC);
  std::signal(SIGPIPE, SIG_IGN);

  // When memory runs out, it is better to lose one device for a moment than the daemon.
  std::ofstream("/proc/self/oom_score_adj") << 500;

  // Each pool keeps a descriptor.
  if (rlimit limit = {}; getrlimit(RLIMIT_NOFILE, &limit) == 0) {
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
  }
}

// A thread that serves a lane, and owns it.
struct LaneThread {
  ~LaneThread() {
    if (const std::shared_ptr<Lane> open = lane.lock()) open->Close();
  }

  std::weak_ptr<Lane> lane;
  std::jthread thread;
};

// This thread calls no backend, so it answers pulses whatever those do.
absl::Status Serve(const Backends& backends) {
  ObjectTable objects;
  std::list<LaneThread> threads;
  UniqueFd socket;
  while (const auto message =
             control::Receive<control::ToWorker>(kControlSocket, Sender::kDaemon, &socket)) {
    if (std::holds_alternative<control::Pulse>(*message)) {
      Tell(control::Pulse());
      continue;
    }
    threads.remove_if([](const LaneThread& each) { return each.lane.expired(); });
    NNHAL_ASSIGN_OR_RETURN(std::shared_ptr<Lane> lane, Lane::Accept(std::move(socket)));
    LaneThread& added = threads.emplace_back();
    added.lane = lane;
    auto serve = [&, lane = std::move(lane)] {
      pthread_setname_np(pthread_self(), "nnhal-lane");
      ServeLane(*lane, backends, objects);
    };
    NNHAL_ASSIGN_OR_RETURN(added.thread, StartThread(std::move(serve)));
  }
  return absl::OkStatus();
}

absl::StatusOr<Backends> ConfineAndLoad(const std::vector<std::string>& arguments,
                                        const Loader& load) {
  // If the daemon died before PrepareProcess, either this or a later read finds the socket closed.
  const auto confinement = control::Receive<Confinement>(kControlSocket, Sender::kDaemon);
  if (!confinement) {
    std::fputs("nnhald: only the daemon can start a worker\n", stderr);
    std::_Exit(EXIT_FAILURE);
  }
  NNHAL_RETURN_IF_ERROR(Confine(*confinement));
  return load(arguments, [](service::LogLevel level, const std::string& text) {
    Tell(control::LogLine{level, text});
  });
}

int RunWorker(const std::vector<std::string>& arguments, const Loader& load) {
  PrepareProcess();
  const absl::StatusOr<Backends> backends = ConfineAndLoad(arguments, load);
  control::Hello hello = {backends.status()};
  for (const auto& backend : backends.value_or(Backends()))
    hello.devices.push_back(backend->info());
  Tell(hello);
  if (!backends.ok()) return EXIT_FAILURE;
  const absl::Status served = Serve(*backends);
  if (served.ok()) return EXIT_SUCCESS;
  Tell(control::LogLine{service::LogLevel::kError, std::string(served.message())});
  return EXIT_FAILURE;
}

}  // namespace

void RunWorkerIfAsked(int argc, char** argv, const Loader& load) {
  if (argc < 2 || std::string_view(argv[1]) != kWorkerFlag) return;
  const int status = RunWorker({argv + 2, argv + argc}, load);
  // The devices are closed. A driver's own threads may still run, so statics must stay.
  std::fflush(nullptr);
  std::_Exit(status);
}

}  // namespace nnhal::workers
