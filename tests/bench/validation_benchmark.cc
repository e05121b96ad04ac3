// Shows that validating and preparing a model take time in proportion to its size.
#include <benchmark/benchmark.h>

#include <optional>
#include <random>

#include "driver/driver.h"
#include "vendor/cpu/cpu_backend.h"
#include "vendor/reference/reference_backend.h"

namespace nnhal {
namespace {

// Each ADD reads the result before it and a random earlier one, so many tensors are alive at once.
Model Sums(int32_t operation_count) {
  Model model = {.operand_values = std::vector<std::byte>(4)};
  Subgraph& graph = model.main;
  graph.operands = {{{OperandType::kInt32}, OperandLifetime::kConstantCopy, {.length = 4}},
                    {Float32Tensor({4}), OperandLifetime::kSubgraphInput}};
  std::mt19937 random(1);
  for (int32_t last = 1; last <= operation_count; ++last) {
    graph.operands.push_back({Float32Tensor({4})});
    const int32_t earlier = std::uniform_int_distribution<int32_t>(1, last)(random);
    graph.operations.push_back({OperationType::kAdd, {last, earlier, 0}, {last + 1}});
  }
  graph.operands.back().lifetime = OperandLifetime::kSubgraphOutput;
  graph.inputs = {1};
  graph.outputs = {operation_count + 1};
  return model;
}

void Validate(benchmark::State& state) {
  const Model model = Sums(static_cast<int32_t>(state.range(0)));
  std::optional<absl::StatusOr<ValidatedModel>> result;
  for ([[maybe_unused]] const auto iteration : state) {
    state.PauseTiming();
    result.reset();
    Model copy = model;
    state.ResumeTiming();
    result = ValidateModel(std::move(copy));
    if (!result->ok()) state.SkipWithError("the model was refused");
  }
}

void Prepare(benchmark::State& state) {
  const ValidatedModel model = *ValidateModel(Sums(static_cast<int32_t>(state.range(0))));
  const auto device = driver::CreateDevice(cpu::CreateBackend(), reference::CreateBackend());
  for ([[maybe_unused]] const auto iteration : state) {
    if (!device->Prepare(model, {}).ok()) state.SkipWithError("the model was refused");
  }
}

BENCHMARK(Validate)->Arg(10'000)->Arg(100'000)->Unit(benchmark::kMillisecond);
BENCHMARK(Prepare)->Arg(10'000)->Arg(100'000)->Unit(benchmark::kMillisecond);

}  // namespace
}  // namespace nnhal
