// The two examples of the page on the SDK. It prints "2 4" and "12 -4".
#include <iostream>

#include "client/client.h"
#include "client/model_builder.h"

using namespace nnhal;  // NOLINT(google-build-using-namespace)

absl::Status Examples() {
  ModelBuilder builder;
  const OperandId x = builder.Input(Float32Tensor({2}));
  builder.Output(builder.Apply(OperationType::kAdd, {x, x, Activation::kNone}));
  NNHAL_ASSIGN_OR_RETURN(const ValidatedModel model,
                         builder.Build());  // Or LoadModel(path)->model.

  NNHAL_ASSIGN_OR_RETURN(const Client client, Client::Connect());
  NNHAL_ASSIGN_OR_RETURN(const CompiledModel compiled, client.Compile(model));
  NNHAL_ASSIGN_OR_RETURN(const std::vector<Array> outputs,
                         compiled.Run({Array::Of<float>(Float32Tensor({2}), {1, 2})}));
  std::cout << outputs[0].values<float>()[0] << " " << outputs[0].values<float>()[1] << "\n";

  const CompiledModel &detector = compiled, &tracker = compiled;
  NNHAL_ASSIGN_OR_RETURN(const auto frame, Memory::CreateShared(8));
  NNHAL_ASSIGN_OR_RETURN(const auto result, Memory::CreateShared(8));
  auto* const pixels = reinterpret_cast<float*>(frame->data());
  pixels[0] = 3;
  pixels[1] = -1;
  const auto frame_is_ready = std::make_shared<Fence>();
  frame_is_ready->Signal(absl::OkStatus());

  const std::vector<BufferUse> uses = {{detector, Direction::kOutput},
                                       {tracker, Direction::kInput}};
  NNHAL_ASSIGN_OR_RETURN(const auto between, AllocateBuffer(uses));
  NNHAL_ASSIGN_OR_RETURN(const auto first, Execution::CreateOn(detector, {InputBuffer::In(frame)},
                                                               {OutputBuffer::In(between)}));
  NNHAL_ASSIGN_OR_RETURN(const auto second, Execution::CreateOn(tracker, {InputBuffer::In(between)},
                                                                {OutputBuffer::In(result)}));
  NNHAL_ASSIGN_OR_RETURN(const auto detected, first.Start({.wait_for = {frame_is_ready}}));
  NNHAL_ASSIGN_OR_RETURN(const auto tracked, second.Start({.wait_for = {detected}}));
  NNHAL_RETURN_IF_ERROR(tracked->Wait());
  const auto* const track = reinterpret_cast<const float*>(result->data());
  std::cout << track[0] << " " << track[1] << "\n";
  return absl::OkStatus();
}

int main() {
  const absl::Status status = Examples();
  if (!status.ok()) std::cerr << status << "\n";
  return status.ok() ? 0 : 1;
}
