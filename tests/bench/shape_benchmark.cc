// What a run at a new shape costs beyond one at a repeated shape, on `cpu` in this process.
#include <algorithm>
#include <ctime>
#include <functional>
#include <iostream>

#include "driver/driver.h"
#include "tests/driver/shapes/open_models.h"
#include "vendor/cpu/cpu_backend.h"
#include "vendor/reference/reference_backend.h"

namespace nnhal::open_models {
namespace {

constexpr int kRounds = 10;
constexpr int64_t kShapes = 3 * kMaxCachedShapes;

// Of this thread, which does all the work.
double Milliseconds() {
  timespec now = {};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return 1e3 * static_cast<double>(now.tv_sec) + 1e-6 * static_cast<double>(now.tv_nsec);
}

void Measure(std::string_view name, const ValidatedModel& model,
             const std::function<std::vector<Array>(int64_t)>& inputs_of) {
  const auto device =
      driver::CreateDevice(cpu::CreateBackend({.threads = 1}), reference::CreateBackend());
  const auto prepared = device->Prepare(model, {}).value();
  std::vector<ValidatedRequest> requests;
  for (int64_t size = 1; size <= kShapes; ++size)
    requests.push_back(RequestFor(*prepared, inputs_of(size), 1 << 20));
  const auto time = [&](const ValidatedRequest& request) {
    const double start = Milliseconds();
    prepared->Execute(request, {}).value();
    return Milliseconds() - start;
  };
  std::vector<double> extra;
  for (int round = 0; round < kRounds; ++round) {
    for (const ValidatedRequest& request : requests) {
      const double first = time(request);
      extra.push_back(first - time(request));
    }
  }
  std::ranges::sort(extra);
  std::cout << name << ", " << model->main.operations.size() << " operations: a new shape takes "
            << extra[extra.size() / 2] << " ms more\n";
}

void Run() {
  Measure("an encoder", Encoder(5, 32, 4), [](int64_t length) {
    return std::vector{RandomFloats({1, length, 32}), RandomFloats({1, 1, 1, length})};
  });
  Measure("small operations", SmallOperations(300),
          [](int64_t rows) { return std::vector{RandomFloats({rows, 16})}; });
  Measure("layers that all differ", UnequalLayers(300), [](int64_t size) {
    return std::vector{RandomFloats({1, 1 + size / 7, 1 + size % 7, 4})};
  });
}

}  // namespace
}  // namespace nnhal::open_models

int main() { nnhal::open_models::Run(); }
