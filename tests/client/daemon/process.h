// Real processes for tests: the daemon, and clients that are there to be killed.
#pragma once

#include <sys/types.h>

#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "client/client.h"
#include "tests/support/status_matchers.h"
#include "tests/vts/protocol/models.h"

namespace nnhal {

// Fails the test if `condition` does not come true within a minute.
void WaitUntil(const std::function<bool()>& condition, const char* what);

// Killed when it is destroyed.
class Process {
 public:
  // The program's path is relative to the build folder. All that it prints goes to `log`.
  Process(std::vector<std::string> command, std::filesystem::path log);
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  pid_t pid() const { return pid_; }

  // Waits for a line that holds `words`, and returns what follows them.
  std::string AwaitLine(const std::string& words) const;

  // Sends the signal, and returns what waitpid says.
  int Stop(int signal);

 private:
  const std::filesystem::path log_;
  pid_t pid_ = 0;
};

// What a process holds.
struct Footprint {
  static Footprint Of(pid_t pid);

  int descriptors = 0;
  int shared_mappings = 0;
  int mappings = 0;
  int threads = 0;
  int burst_threads = 0;
  int64_t resident_kib = 0;  // Of its own, without files.
};

// A folder for one test, and a daemon in it.
class DaemonTest : public testing::Test {
 protected:
  DaemonTest();
  ~DaemonTest() override;

  // Replaces the daemon with one that has `flags`, at the same address.
  void Start(std::vector<std::string> flags = {});

  // The same with the backends of tests/driver.
  void StartWithTestBackends();

  Client Connect(Transport transport = Transport::kBurst) const;
  std::shared_ptr<Connection> OpenLease() const { return Connection::Open(address).value(); }

  std::filesystem::path folder;
  std::string address;
  std::unique_ptr<Process> daemon;
};

std::vector<Array> Floats(const std::vector<float>& values);

// Runs vts::Doubler on 1 and `value`.
testing::AssertionResult Doubles(const CompiledModel& model, float value = 2);

}  // namespace nnhal
