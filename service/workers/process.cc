#include "service/workers/process.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstring>
#include <thread>
#include <vector>

#include "hal/base/deadline.h"
#include "hal/base/status.h"
#include "service/workers/wire/control.h"

namespace nnhal::workers {
namespace {

// Drivers take settings from the environment. But the service manager is for the daemon alone.
std::vector<char*> Environment() {
  std::vector<char*> kept;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    if (!std::string_view(*entry).starts_with("NOTIFY_SOCKET=")) kept.push_back(*entry);
  }
  kept.push_back(nullptr);
  return kept;
}

std::string Describe(int status) {
  if (WIFSIGNALED(status)) {
    const char* const name = sigabbrev_np(WTERMSIG(status));
    return name != nullptr ? Text("it was ended by SIG", name)
                           : Text("it was ended by signal ", WTERMSIG(status));
  }
  if (WEXITSTATUS(status) == kDeviceLostStatus) return "it lost its device";
  return Text("it exited with status ", WEXITSTATUS(status));
}

}  // namespace

absl::StatusOr<std::unique_ptr<Process>> Process::Start(std::span<const std::string> arguments,
                                                        int control_socket) {
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_adddup2(&files, control_socket, kControlSocket);
  posix_spawn_file_actions_addclosefrom_np(&files, kControlSocket + 1);
  posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);

  // In a session of its own it has no terminal, and so outlives the daemon's Ctrl-C.
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t none;
  sigemptyset(&none);
  posix_spawnattr_setsigmask(&attributes, &none);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK);

  std::vector<std::string> words = {program_invocation_name, kWorkerFlag};
  words.insert(words.end(), arguments.begin(), arguments.end());
  std::vector<char*> argv(words.size() + 1);
  std::ranges::transform(words, argv.begin(), [](std::string& word) { return word.data(); });

  // A parent that ignores SIGCHLD passes that on, and its children then leave no status.
  std::signal(SIGCHLD, SIG_DFL);
  pid_t pid = 0;
  // This name leads to the build that is running, even after an upgrade has replaced its file.
  const int error =
      posix_spawn(&pid, "/proc/self/exe", &files, &attributes, argv.data(), Environment().data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  if (error != 0) return SystemError("cannot start a worker from /proc/self/exe", error);
  return std::unique_ptr<Process>(new Process(pid));
}

std::chrono::nanoseconds Process::CpuTime() const {
  clockid_t clock = 0;
  timespec used = {};
  if (clock_getcpuclockid(pid_, &clock) == 0) clock_gettime(clock, &used);
  return std::chrono::seconds(used.tv_sec) + std::chrono::nanoseconds(used.tv_nsec);
}

void Process::Kill() {
  const std::scoped_lock lock(mutex_);
  if (!ending_) kill(-pid_, SIGKILL);
}

std::optional<std::string> Process::AwaitEnd(std::chrono::milliseconds longest) {
  constexpr std::chrono::microseconds kLongestPause{20000};
  const Deadline end = DeadlineAfter(longest);
  for (std::chrono::microseconds pause{100};; pause = std::min(2 * pause, kLongestPause)) {
    {
      const std::scoped_lock lock(mutex_);
      int status = 0;
      if (!ending_ && waitpid(pid_, &status, WNOHANG) != 0) ending_ = Describe(status);
      if (ending_ || HasPassed(end)) return ending_;
    }
    std::this_thread::sleep_for(pause);
  }
}

}  // namespace nnhal::workers
