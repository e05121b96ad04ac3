#include "client/transport/private_daemon.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <chrono>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <string>
#include <thread>
#include <vector>

#include "hal/base/patience.h"
#include "hal/base/status.h"

namespace nnhal {
namespace {

// Where the child finds its sockets.
constexpr int kChildRpc = 3;
constexpr int kChildCompanion = 4;

// The daemon gives its runs two seconds to end.
constexpr std::chrono::seconds kLongestExit{3};

absl::StatusOr<std::string> FindDaemon() {
  if (const char* named = std::getenv("NNHAL_DAEMON"); named != nullptr && *named != 0) {
    return named;
  }
  Dl_info library = {};
  dladdr(reinterpret_cast<void*>(&FindDaemon), &library);
  for (const char* file : {library.dli_fname, "/proc/self/exe"}) {
    std::error_code error;
    const auto folder =
        std::filesystem::canonical(file != nullptr ? file : "", error).parent_path();
    if (error) continue;
    // Debian keeps libraries one folder deeper, as in lib/x86_64-linux-gnu.
    const auto lib = folder.parent_path().filename() == "lib" ? folder.parent_path() : folder;
    for (const auto& place : {folder, folder.parent_path() / "bin", lib.parent_path() / "bin"}) {
      std::string candidate = place / "nnhald";
      if (access(candidate.c_str(), X_OK) == 0) return candidate;
    }
  }
  return absl::UnavailableError(
      "no daemon is running, and nnhald is not beside this program; set NNHAL_TARGET or "
      "NNHAL_DAEMON");
}

struct SocketPair {
  UniqueFd ours;
  UniqueFd theirs;  // Above the numbers that the child will give it, so that dup2 hits nothing.
};

absl::StatusOr<SocketPair> MakeSocketPair() {
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) {
    return SystemError("cannot make a socket pair");
  }
  const UniqueFd low(ends[1]);
  SocketPair pair = {UniqueFd(ends[0]),
                     UniqueFd(fcntl(low.get(), F_DUPFD_CLOEXEC, kChildCompanion + 1))};
  if (!pair.theirs.valid()) return SystemError("cannot make a socket pair");
  return pair;
}

absl::StatusOr<pid_t> Spawn(std::vector<std::string> arguments, int rpc, int companion) {
  // The child keeps standard error, and none of this program's other files.
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_adddup2(&files, rpc, kChildRpc);
  posix_spawn_file_actions_adddup2(&files, companion, kChildCompanion);
  posix_spawn_file_actions_addclosefrom_np(&files, kChildCompanion + 1);
  posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);

  // In a process group of its own, it outlives a Ctrl-C that this program handles.
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t none;
  sigemptyset(&none);
  posix_spawnattr_setsigmask(&attributes, &none);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK);

  std::vector<char*> argv;
  argv.reserve(arguments.size() + 1);
  for (std::string& argument : arguments) argv.push_back(argument.data());
  argv.push_back(nullptr);
  pid_t pid = 0;
  const int error = posix_spawnp(&pid, argv[0], &files, &attributes, argv.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  if (error != 0) return SystemError(Text("cannot start the daemon ", Quoted(arguments[0])), error);
  return pid;
}

}  // namespace

absl::StatusOr<PrivateDaemon::Started> PrivateDaemon::Start(int threads) {
  NNHAL_ASSIGN_OR_RETURN(const std::string program, FindDaemon());
  NNHAL_ASSIGN_OR_RETURN(SocketPair rpc, MakeSocketPair());
  NNHAL_ASSIGN_OR_RETURN(SocketPair companion, MakeSocketPair());
  NNHAL_ASSIGN_OR_RETURN(
      const pid_t pid,
      Spawn({program, Text("--inherited-sockets=", kChildRpc, ",", kChildCompanion),
             Text("--threads=", threads), "--log-level=warning"},
            rpc.theirs.get(), companion.theirs.get()));
  return Started{std::make_unique<PrivateDaemon>(pid), std::move(rpc.ours),
                 std::move(companion.ours)};
}

PrivateDaemon::~PrivateDaemon() {
  const Deadline end = DeadlineAfter(kLongestExit);
  int state = 0;
  do {
    const pid_t changed = waitpid(pid_, &state, WNOHANG | WUNTRACED);
    if (changed < 0 || (changed > 0 && !WIFSTOPPED(state))) return;
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  } while (!WIFSTOPPED(state) && !HasPassed(end) && Patience::Check().ok());
  kill(pid_, SIGKILL);
  TEMP_FAILURE_RETRY(waitpid(pid_, nullptr, 0));
}

}  // namespace nnhal
