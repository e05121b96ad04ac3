#include "service/workers/host/worker_main.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include <atomic>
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

// A lane, and the thread that serves it.
struct ServedLane {
  ~ServedLane() {
    if (lane != nullptr) lane->Close();
  }

  std::unique_ptr<Lane> lane;
  std::atomic<bool> has_ended = false;
  std::jthread thread;
};

// This thread calls no backend, so it answers pulses whatever those do.
absl::Status Serve(const Backends& backends) {
  ObjectTable objects;
  std::list<ServedLane> lanes;
  UniqueFd socket;
  while (const auto message =
             control::Receive<control::ToWorker>(kControlSocket, Sender::kDaemon, &socket)) {
    lanes.remove_if([](const ServedLane& served) { return served.has_ended.load(); });
    if (std::holds_alternative<control::Pulse>(*message)) {
      Tell(control::Pulse());
      continue;
    }
    ServedLane& served = lanes.emplace_back();
    NNHAL_ASSIGN_OR_RETURN(served.lane, Lane::Accept(std::move(socket)));
    NNHAL_ASSIGN_OR_RETURN(served.thread, StartThread([&] {
                             pthread_setname_np(pthread_self(), "nnhal-lane");
                             ServeLane(*served.lane, backends, objects);
                             served.has_ended = true;
                           }));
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
