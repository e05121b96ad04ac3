// Runs a model back to back between two times, and prints how it went as JSON. sharing.py starts
// it.
//
//   load_client MODEL START END [THREADS]
//
// The times are seconds on CLOCK_BOOTTIME. It warms up until the first, and keeps its bursts open
// until its standard input closes.
#include <algorithm>
#include <future>
#include <iostream>

#include "client/client.h"
#include "client/model_file.h"

namespace nnhal {
namespace {

using Seconds = std::chrono::duration<double>;

Deadline At(const char* seconds) {
  return Deadline(
      std::chrono::duration_cast<std::chrono::nanoseconds>(Seconds(std::stod(seconds))));
}

// The time of each run, in microseconds.
absl::StatusOr<std::vector<double>> TimeRuns(const CompiledModel& model, Deadline start,
                                             Deadline end) {
  NNHAL_ASSIGN_OR_RETURN(Execution execution, Execution::Create(model));
  std::vector<double> times;
  for (Deadline before = BootClock::now(); before < end;) {
    NNHAL_RETURN_IF_ERROR(execution.Run().status());
    const Deadline after = BootClock::now();
    if (after >= start && after < end) times.push_back(Seconds(after - before).count() * 1e6);
    before = after;
  }
  return times;
}

absl::Status Load(const std::string& path, Deadline start, Deadline end, int threads) {
  NNHAL_ASSIGN_OR_RETURN(const LoadedModel loaded, LoadModel(path));
  NNHAL_ASSIGN_OR_RETURN(const Client client, Client::Connect());
  NNHAL_ASSIGN_OR_RETURN(const CompiledModel model, client.Compile(loaded.model));
  if (HasPassed(start)) return GeneralFailure("the client was not ready in time");
  std::vector<std::future<absl::StatusOr<std::vector<double>>>> workers(threads);
  for (auto& worker : workers) worker = std::async(std::launch::async, TimeRuns, model, start, end);
  std::vector<double> all;
  for (auto& worker : workers) {
    NNHAL_ASSIGN_OR_RETURN(const std::vector<double> times, worker.get());
    all.insert(all.end(), times.begin(), times.end());
  }
  if (all.empty()) all.push_back(0);
  std::ranges::sort(all);
  std::cout << R"({"runs": )" << all.size() << R"(, "median_us": )" << all[all.size() / 2]
            << R"(, "p99_us": )" << all[all.size() * 99 / 100] << "}\n"
            << std::flush;
  std::cin.get();
  return absl::OkStatus();
}

}  // namespace
}  // namespace nnhal

int main(int argc, char** argv) {
  if (argc < 4) return 2;
  const absl::Status status = nnhal::Load(argv[1], nnhal::At(argv[2]), nnhal::At(argv[3]),
                                          argc > 4 ? std::stoi(argv[4]) : 1);
  if (!status.ok()) std::cerr << "load_client: " << status.message() << '\n';
  return status.ok() ? 0 : 1;
}
