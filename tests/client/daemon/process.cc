#include "tests/client/daemon/process.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>

#include <csignal>
#include <fstream>
#include <thread>

namespace nnhal {

void WaitUntil(const std::function<bool()>& condition, const char* what) {
  for (const Deadline end = DeadlineAfter(std::chrono::minutes(1)); !condition();) {
    ASSERT_FALSE(HasPassed(end)) << "gave up waiting until " << what;
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
}

Process::Process(std::vector<std::string> command, std::filesystem::path log)
    : log_(std::move(log)) {
  command[0] = std::filesystem::path(NNHAL_BUILD_FOLDER) / command[0];
  std::vector<char*> argv;
  argv.reserve(command.size() + 1);
  for (std::string& argument : command) argv.push_back(argument.data());
  argv.push_back(nullptr);
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, log_.c_str(),
                                   O_WRONLY | O_CREAT | O_TRUNC, 0600);
  posix_spawn_file_actions_adddup2(&files, STDOUT_FILENO, STDERR_FILENO);
  posix_spawn_file_actions_addclosefrom_np(&files, STDERR_FILENO + 1);
  EXPECT_EQ(posix_spawn(&pid_, argv[0], &files, nullptr, argv.data(), environ), 0) << argv[0];
  posix_spawn_file_actions_destroy(&files);
}

Process::~Process() { Stop(SIGKILL); }

int Process::Stop(int signal) {
  int status = -1;
  if (pid_ > 0 && kill(pid_, signal) == 0) waitpid(pid_, &status, 0);
  pid_ = 0;
  return status;
}

std::string Process::AwaitLine(const std::string& words) const {
  std::string line;
  WaitUntil(
      [&] {
        std::ifstream log(log_);
        while (std::getline(log, line) && !log.eof()) {
          if (line.find(words) != std::string::npos) return true;
        }
        return false;
      },
      words.c_str());
  return line.substr(std::min(line.find(words) + words.size(), line.size()));
}

Footprint Footprint::Of(pid_t pid) {
  using Files = std::filesystem::directory_iterator;
  const std::filesystem::path process = Text("/proc/", pid);
  Footprint footprint = {.descriptors =
                             static_cast<int>(std::distance(Files(process / "fd"), Files()))};
  std::string line;
  for (std::ifstream maps(process / "maps"); std::getline(maps, line); ++footprint.mappings) {
    if (line.find("/memfd:") != std::string::npos) ++footprint.shared_mappings;
  }
  for (const auto& task : Files(process / "task")) {
    ++footprint.threads;
    std::getline(std::ifstream(task.path() / "comm"), line);
    if (line == "nnhal-burst") ++footprint.burst_threads;
  }
  for (std::ifstream status(process / "status"); status >> line;) {
    if (line == "RssAnon:") status >> footprint.resident_kib;
  }
  return footprint;
}

DaemonTest::DaemonTest() {
  std::string name = std::filesystem::temp_directory_path() / "nnhal-test-XXXXXX";
  folder = mkdtemp(name.data());
  address = Text("unix:", (folder / "socket").string());
}

DaemonTest::~DaemonTest() {
  if (daemon != nullptr && daemon->pid() != 0) {
    EXPECT_EQ(daemon->Stop(SIGTERM), 0) << "the daemon did not last, or did not stop cleanly";
  }
  std::filesystem::remove_all(folder);
}

void DaemonTest::Start(std::vector<std::string> flags) {
  daemon = nullptr;
  flags.insert(flags.begin(), {"bin/nnhald", "--listen", address, "--state-dir", folder / "state"});
  daemon = std::make_unique<Process>(std::move(flags), folder / "log");
  daemon->AwaitLine("listening on");
}

void DaemonTest::StartWithTestBackends() {
  daemon = std::make_unique<Process>(std::vector<std::string>{"tests/discrete_daemon", address},
                                     folder / "log");
  daemon->AwaitLine("listening on");
}

Client DaemonTest::Connect(Transport transport) const {
  return Client::Connect({.targets = {address},
                          .tcp = TcpSecurity{.allow_plain = true},
                          .transport = transport})
      .value();
}

std::vector<Array> Floats(const std::vector<float>& values) {
  return {Array::Of(Float32Tensor({std::ssize(values)}), values)};
}

testing::AssertionResult Doubles(const CompiledModel& model, float value) {
  const absl::StatusOr<std::vector<Array>> outputs = model.Run(Floats({1, value}));
  if (!outputs.ok()) return testing::AssertionFailure() << outputs.status();
  if (outputs->at(0).bytes == Floats({2, 2 * value})[0].bytes) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "the result is wrong";
}

}  // namespace nnhal
