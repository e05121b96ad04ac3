// Times the planning of models whose every second operation an accelerator supports. The devices
// are in this process, so no wire is counted.
#include <algorithm>
#include <iostream>

#include "client/model_builder.h"
#include "client/plan/planner.h"
#include "tests/client/plan/test_device.h"
#include "vendor/cpu/cpu_backend.h"

namespace nnhal::plan {
namespace {

using enum OperationType;

constexpr int kRounds = 7;

// Answers the support query from memory, so that the planner's own time can be told apart.
class PrimedDevice final : public Device {
 public:
  PrimedDevice(std::shared_ptr<Device> real, const ValidatedModel& model)
      : real_(std::move(real)), verdicts_(real_->GetSupportedOperations(model).value()) {}

  const DeviceInfo& info() const override { return real_->info(); }
  absl::StatusOr<std::vector<OperationSupport>> GetSupportedOperations(
      const ValidatedModel& /*model*/, const PrepareOptions& /*options*/) const override {
    return verdicts_;
  }
  absl::StatusOr<std::shared_ptr<PreparedModel>> Prepare(
      const ValidatedModel& model, const PrepareOptions& options) const override {
    return real_->Prepare(model, options);
  }
  absl::StatusOr<std::shared_ptr<DriverBuffer>> Allocate(
      const ValidatedAllocation& allocation) const override {
    return real_->Allocate(allocation);
  }

 private:
  const std::shared_ptr<Device> real_;
  const std::vector<OperationSupport> verdicts_;
};

ValidatedModel Alternating(int operations) {
  ModelBuilder b;
  const OperandId x = b.Input(Float32Tensor({1024}));
  OperandId last = x;
  for (int i = 0; i < operations; ++i) last = b.Apply(i % 2 == 0 ? kMaximum : kMinimum, {last, x});
  b.Output(last);
  return b.Build().value();
}

template <typename Work>
double Milliseconds(const Work& work) {
  const auto start = BootClock::now();
  work();
  return std::chrono::duration<double, std::milli>(BootClock::now() - start).count();
}

double Median(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

void Run() {
  const auto backend = cpu::CreateBackend({.threads = 1});
  const auto cpu = std::make_shared<TestDevice>("cpu", 1, backend);
  const auto accelerator = std::make_shared<TestDevice>("accelerator", 0.1F, backend);
  const Speed speed = backend->info().capabilities.speed.value();
  cpu->stated.capabilities.speed = speed;
  accelerator->stated.capabilities.speed = {10 * speed.work_per_second, 50e-6, 4e9};
  accelerator->only = {kMaximum};
  const Warn warn = [](std::string_view warning) { std::cerr << warning << "\n"; };

  const ValidatedModel models[] = {Alternating(10'000), Alternating(100'000)};
  std::vector<double> alone[2];
  std::vector<double> whole[2];
  for (int round = 0; round < kRounds; ++round) {
    for (size_t i = 0; i < std::size(models); ++i) {
      const ValidatedModel& model = models[i];
      const std::vector<Candidate> primed = {
          {std::make_shared<PrimedDevice>(accelerator, model), "accelerator"},
          {std::make_shared<PrimedDevice>(cpu, model), "cpu", true}};
      alone[i].push_back(Milliseconds([&] {
        Plan plan = {.interface = model.interface(), .candidates = primed};
        MakeSteps(model, PlaceOperations(model, primed, {}, warn).value(), plan).IgnoreError();
      }));
      whole[i].push_back(Milliseconds([&] {
        MakePlan(model, {{accelerator, "accelerator"}, {cpu, "cpu", true}}, {.warn = warn}).value();
      }));
    }
  }
  for (const auto& [name, times] : {std::pair("the planner alone", alone),
                                    std::pair("with the queries and the prepare call", whole)}) {
    std::cout << name << ": " << Median(times[0]) << " ms for 10,000 operations, "
              << Median(times[1]) << " ms for 100,000, " << Median(times[1]) / Median(times[0])
              << " times as long\n";
  }
}

}  // namespace
}  // namespace nnhal::plan

int main() { nnhal::plan::Run(); }
