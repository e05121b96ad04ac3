#include "client/integrations/litert/kernel.h"

#include <algorithm>
#include <utility>

#include "client/plan/model_digest.h"
#include "hal/base/status.h"

namespace nnhal::delegate {
namespace {

// Each holds a copy of the weights, here and in the daemon.
constexpr size_t kMostShapesKept = 4;

absl::Status CheckSize(const litert::Tensor& host, size_t size) {
  const size_t given = host.data != nullptr ? host.byte_size : 0;
  return given == size ? absl::OkStatus() : InvalidArgument("needs ", size, " bytes, got ", given);
}

}  // namespace

Kernel::Kernel(std::shared_ptr<const Settings> settings, std::shared_ptr<const HostGraph> graph,
               Part part)
    : settings_(std::move(settings)), graph_(std::move(graph)), part_(std::move(part)) {}

absl::Status Kernel::Prepare(litert::Context& context) {
  if (part_.outputs.empty()) return absl::OkStatus();
  is_prepared_ = false;
  Shapes shapes;
  for (const int32_t input : part_.inputs) {
    const std::span<const int> shape = litert::ValuesOf(context.tensors[input].shape);
    shapes.emplace_back(shape.begin(), shape.end());
  }
  if (const auto known = std::ranges::find(compiled_, shapes, &Compiled::input_shapes);
      known != compiled_.end()) {
    compiled_.splice(compiled_.begin(), compiled_, known);
  } else {
    if (compiled_.size() == kMostShapesKept) compiled_.pop_back();
    NNHAL_ASSIGN_OR_RETURN(Compiled compiled, Compile(std::move(shapes)));
    compiled_.push_front(std::move(compiled));
  }
  for (size_t i = 0; i < part_.outputs.size(); ++i) {
    litert::Tensor& output = context.tensors[part_.outputs[i]];
    if (output.is_variable) continue;
    OwnedIntArray shape = NewIntArray(compiled_.front().output_shapes[i]);
    if (shape == nullptr ||
        context.resize_tensor(&context, &output, shape.release()) != litert::Status::kOk) {
      return GeneralFailure("LiteRT cannot resize tensor ", part_.outputs[i]);
    }
  }
  is_prepared_ = true;
  return absl::OkStatus();
}

absl::StatusOr<Kernel::Compiled> Kernel::Compile(Shapes input_shapes) const {
  tflite::SourceGraph graph = graph_->source;
  // LiteRT lets a program resize any dimension, whatever the signatures say.
  for (tflite::Tensor& tensor : graph.tensors) tensor.signature.clear();
  for (size_t i = 0; i < part_.inputs.size(); ++i) {
    graph.tensors[part_.inputs[i]].shape = input_shapes[i];
  }
  NNHAL_ASSIGN_OR_RETURN(const LoadedModel lowered, LowerPart(graph, part_));
  CompileOptions options = settings_->compile;
  if (settings_->cache_folder)
    options.cache = {*settings_->cache_folder, ModelDigest(lowered.model)};
  NNHAL_ASSIGN_OR_RETURN(CompiledModel model, settings_->client->Compile(lowered.model, options));
  Shapes output_shapes;
  for (const InterfaceOperand& output : lowered.model.interface()->outputs) {
    output_shapes.emplace_back(output.dimensions.begin(), output.dimensions.end());
  }
  NNHAL_ASSIGN_OR_RETURN(Execution execution, Execution::Create(std::move(model)));
  return Compiled{std::move(input_shapes), std::move(output_shapes), std::move(execution)};
}

absl::Status Kernel::Invoke(litert::Context& context) {
  if (part_.outputs.empty()) return absl::OkStatus();
  if (!is_prepared_) return GeneralFailure("the model has not been prepared");
  Execution& execution = compiled_.front().execution;
  for (size_t i = 0; i < part_.inputs.size(); ++i) {
    const litert::Tensor& host = context.tensors[part_.inputs[i]];
    const std::span<std::byte> bytes = execution.input<std::byte>(i);
    NNHAL_RETURN_IF_ERROR(CheckSize(host, bytes.size()), "tensor ", part_.inputs[i]);
    std::copy_n(host.data, bytes.size(), bytes.data());
  }
  NNHAL_ASSIGN_OR_RETURN(const ExecutionResult result, execution.Run());
  if (!result.outputs_sufficient()) return GeneralFailure("an output has outgrown its shape");
  for (size_t i = 0; i < part_.outputs.size(); ++i) {
    const litert::Tensor& host = context.tensors[part_.outputs[i]];
    const std::span<const std::byte> bytes = execution.output<std::byte>(i);
    NNHAL_RETURN_IF_ERROR(CheckSize(host, bytes.size()), "tensor ", part_.outputs[i]);
    std::ranges::copy(bytes, host.data);
  }
  return absl::OkStatus();
}

}  // namespace nnhal::delegate
