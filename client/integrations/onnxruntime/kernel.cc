#include "client/integrations/onnxruntime/kernel.h"

#include <algorithm>
#include <span>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "client/model_file.h"
#include "hal/limits.h"

namespace nnhal::provider {
namespace {

absl::Status Deliver(OrtKernelContext& context, size_t index, const Dimensions& shape,
                     std::span<const std::byte> bytes) {
  OrtValue* output = nullptr;
  NNHAL_RETURN_IF_ERROR(
      Check(Api().KernelContext_GetOutput(&context, index, shape.data(), shape.size(), &output)));
  if (output == nullptr || bytes.empty()) return absl::OkStatus();
  void* data = nullptr;
  NNHAL_RETURN_IF_ERROR(Check(Api().GetTensorMutableData(output, &data)));
  std::copy_n(bytes.data(), bytes.size(), static_cast<std::byte*>(data));
  return absl::OkStatus();
}

}  // namespace

Kernel::Kernel(Maker make) : OrtNodeComputeInfo{kApiVersion}, make_(std::move(make)) {
  CreateState = [](OrtNodeComputeInfo* self, OrtNodeComputeContext*, void** state) {
    *state = nullptr;
    return Answer([&] { return static_cast<Kernel*>(self)->Start(); });
  };
  Compute = [](OrtNodeComputeInfo* self, void* /*state*/, OrtKernelContext* context) {
    return Answer([&] { return static_cast<const Kernel*>(self)->Run(*context); });
  };
  ReleaseState = [](OrtNodeComputeInfo*, void* /*state*/) {};
}

absl::Status Kernel::Start() {
  if (model_) return absl::OkStatus();
  NNHAL_ASSIGN_OR_RETURN(model_, make_());
  TrimHeap();  // By now ONNX Runtime has freed the weights.
  return absl::OkStatus();
}

absl::Status Kernel::Run(OrtKernelContext& context) const {
  absl::InlinedVector<InputBuffer, 8> inputs;
  inputs.reserve(model_->inputs().size());
  for (size_t i = 0; i < model_->inputs().size(); ++i) {
    const OrtValue* input = nullptr;
    NNHAL_RETURN_IF_ERROR(Check(Api().KernelContext_GetInput(&context, i, &input)));
    if (input == nullptr) return InvalidArgument("input ", i, " has no value");
    NNHAL_ASSIGN_OR_RETURN(TensorView view, View(input));
    inputs.push_back(InputBuffer::Exactly(view.bytes, std::move(view.shape)));
  }
  absl::Status delivered;
  const auto receive = [&](size_t i, const Dimensions& shape, std::span<const std::byte> bytes) {
    delivered.Update(Deliver(context, i, shape, bytes));
  };
  // ONNX Runtime sets loops no limit.
  NNHAL_RETURN_IF_ERROR(model_->RunFor(receive, inputs, {.loop_timeout = kMaxLoopTimeout}));
  return delivered;
}

}  // namespace nnhal::provider
