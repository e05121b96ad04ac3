// One client of the soak. For ever, it compiles some model and runs it in some way, and prints a
// line for each such round: "right RUNS", "failed CODE: MESSAGE" or "wrong: WHAT".
//
//   soak_client SEED CACHE_FOLDER burst|grpc [DEVICE...]     NNHAL_TARGET names its daemons.
#include <algorithm>
#include <chrono>
#include <functional>
#include <iostream>
#include <random>
#include <thread>

#include "client/client.h"
#include "client/model_builder.h"
#include "tests/vts/protocol/models.h"

namespace nnhal {
namespace {

using enum OperationType;
using Floats = std::vector<float>;

// All values are small whole numbers, so every device must be exact.
struct Task {
  std::string name;
  ValidatedModel model;
  int64_t size;  // Of its input and of its output.
  std::function<float(const Floats& input, int64_t index)> answer;
};

// Row i of its weights picks element i + 1.
ValidatedModel Rotation(int64_t size) {
  Floats weights(size * size);
  for (int64_t i = 0; i < size; ++i) weights[i * size + (i + 1) % size] = 1;
  ModelBuilder builder;
  builder.Output(builder.Apply(
      kFullyConnected, {builder.Input(Float32Tensor({1, size})),
                        builder.Constant(Float32Tensor({size, size}), std::move(weights)),
                        builder.Constant(Float32Tensor({size}), Floats(size)), Activation::kNone}));
  return builder.Build().value();
}

std::vector<Task> Tasks() {
  return {{"doubler", vts::Doubler(), 2, [](const Floats& x, int64_t i) { return 2 * x[i]; }},
          {"chain", vts::Chain(kAdd, 40, Float32Tensor({64})), 64,
           [](const Floats& x, int64_t i) { return x[i] + 40; }},
          {"wide", vts::Chain(kAdd, 3, Float32Tensor({60'000})), 60'000,
           [](const Floats& x, int64_t i) { return x[i] + 3; }},
          {"rotation", Rotation(300), 300,
           [](const Floats& x, int64_t i) { return x[(i + 1) % x.size()]; }}};
}

enum Way { kPlain, kInBackground, kInPlace, kFenced, kThroughADriverBuffer, kWayCount };

absl::StatusOr<Floats> RunOnce(const CompiledModel& model, Way way, const Floats& input,
                               const ExecuteOptions& options) {
  if (way == kPlain || way == kInBackground) {
    const std::vector<Array> inputs = {Array::Of(model.inputs()[0], input)};
    NNHAL_ASSIGN_OR_RETURN(const auto outputs, way == kPlain
                                                   ? model.Run(inputs, options)
                                                   : model.RunAsync(inputs, options).Wait());
    return Floats(outputs[0].values<float>().begin(), outputs[0].values<float>().end());
  }
  NNHAL_ASSIGN_OR_RETURN(Execution execution, Execution::Create(model));
  std::ranges::copy(input, execution.input<float>(0).begin());
  if (way == kInPlace) {
    NNHAL_RETURN_IF_ERROR(execution.Run(options).status());
  } else if (way == kFenced) {
    const auto ready = std::make_shared<Fence>();
    NNHAL_ASSIGN_OR_RETURN(const auto run, execution.Start({{ready}}, options));
    ready->Signal(absl::OkStatus());
    NNHAL_RETURN_IF_ERROR(run->Wait());
  } else {
    NNHAL_ASSIGN_OR_RETURN(const auto buffer,
                           AllocateBuffer(std::vector<BufferUse>{{model, Direction::kOutput}}));
    const InputBuffer inputs[] = {{std::as_bytes(std::span(input))}};
    const OutputBuffer outputs[] = {OutputBuffer::In(buffer)};
    NNHAL_RETURN_IF_ERROR(model.RunOn(inputs, outputs, options).status());
    NNHAL_ASSIGN_OR_RETURN(const auto copy, Memory::CreateShared(sizeof(float) * input.size()));
    NNHAL_RETURN_IF_ERROR(buffer->CopyTo(*copy));
    const auto* values = reinterpret_cast<const float*>(copy->data());
    return Floats(values, values + input.size());
  }
  return Floats(execution.output<float>(0).begin(), execution.output<float>(0).end());
}

class Soaker {
 public:
  Soaker(uint32_t seed, std::string cache_folder, Transport transport,
         std::vector<std::string> devices)
      : random_(seed),
        cache_folder_(std::move(cache_folder)),
        transport_(transport),
        devices_(std::move(devices)) {}

  // Returns the line to print.
  absl::StatusOr<std::string> Round() {
    if (!client_ || Below(30) == 0) {
      client_.reset();
      NNHAL_ASSIGN_OR_RETURN(client_, Client::Connect({.transport = transport_}));
    }
    const Task& task = tasks_[Below(std::ssize(tasks_))];
    CompileOptions options = {.on_warning = [](std::string_view) {}};
    options.devices = devices_;
    if (Below(2) == 0) options.cache = {cache_folder_, task.name};
    NNHAL_ASSIGN_OR_RETURN(const CompiledModel model, client_->Compile(task.model, options));

    const auto way = static_cast<Way>(Below(kWayCount));
    const int runs = 1 + Below(20);
    for (int run = 0; run < runs; ++run) {
      Floats input(task.size);
      for (float& value : input) value = static_cast<float>(Below(1000));
      const Deadline deadline =
          Below(10) == 0 ? DeadlineAfter(std::chrono::milliseconds(Below(300))) : kNoDeadline;
      NNHAL_ASSIGN_OR_RETURN(const Floats output,
                             RunOnce(model, way, input, {.deadline = deadline}));
      for (int64_t i = 0; i < task.size; ++i) {
        if (output.at(i) == task.answer(input, i)) continue;
        return Text("wrong: element ", i, " of ", task.name, " in way ", int{way}, " on ",
                    model.device().name, " is ", output[i], ", not ", task.answer(input, i));
      }
    }
    return Text("right ", runs);
  }

 private:
  int Below(int64_t count) { return static_cast<int>(random_() % count); }

  std::minstd_rand random_;
  const std::string cache_folder_;
  const Transport transport_;
  const std::vector<std::string> devices_;
  const std::vector<Task> tasks_ = Tasks();
  std::optional<Client> client_;
};

}  // namespace
}  // namespace nnhal

int main(int argc, char** argv) {
  using nnhal::Transport;
  if (argc < 4) return 2;
  const bool by_grpc = std::string_view(argv[3]) == "grpc";
  nnhal::Soaker soaker(std::stoul(argv[1]), argv[2], by_grpc ? Transport::kGrpc : Transport::kBurst,
                       {argv + 4, argv + argc});
  while (std::cout) {
    const absl::StatusOr<std::string> line = soaker.Round();
    const absl::Status& error = line.status();
    std::cout << line.value_or(nnhal::Text("failed ", absl::StatusCodeToString(error.code()), ": ",
                                           error.message()))
              << "\n"
              << std::flush;
    if (!line.ok()) std::this_thread::sleep_for(std::chrono::milliseconds(50));
  }
  return 0;
}
