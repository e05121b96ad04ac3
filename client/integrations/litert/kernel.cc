#include "client/integrations/litert/kernel.h"

#include <algorithm>
#include <utility>

#include "client/plan/model_digest.h"
#include "hal/base/status.h"
#include "hal/model/elements.h"

namespace nnhal::delegate {
namespace {

// Each holds a copy of the weights, here and in the daemon.
constexpr size_t kMostShapesKept = 4;

// The model holds int64 as int32.
bool IsWide(const tflite::Tensor& tensor) { return tensor.type == tflite::TensorType::kInt64; }

absl::Status CheckSize(const litert::Tensor& host, size_t stored_bytes, bool is_wide) {
  const size_t size = stored_bytes * (is_wide ? 2 : 1);
  if (host.data != nullptr && host.byte_size == size) return absl::OkStatus();
  return InvalidArgument("needs ", size, " bytes, got ", host.data != nullptr ? host.byte_size : 0);
}

absl::Status CopyIn(const litert::Tensor& host, bool is_wide, std::span<std::byte> stored) {
  NNHAL_RETURN_IF_ERROR(CheckSize(host, stored.size(), is_wide));
  if (!is_wide) {
    std::copy_n(host.data, stored.size(), stored.data());
    return absl::OkStatus();
  }
  for (size_t i = 0; i < stored.size() / sizeof(int32_t); ++i) {
    const auto value = LoadAs<int64_t>(host.data, i);
    if (!std::in_range<int32_t>(value)) return InvalidArgument(value, " does not fit int32");
    StoreAs<int32_t>(stored.data(), i, value);
  }
  return absl::OkStatus();
}

absl::Status CopyOut(std::span<const std::byte> stored, bool is_wide, litert::Tensor& host) {
  NNHAL_RETURN_IF_ERROR(CheckSize(host, stored.size(), is_wide));
  if (!is_wide) {
    std::copy_n(stored.data(), stored.size(), host.data);
    return absl::OkStatus();
  }
  for (size_t i = 0; i < stored.size() / sizeof(int32_t); ++i) {
    StoreAs<int64_t>(host.data, i, LoadAs<int32_t>(stored.data(), i));
  }
  return absl::OkStatus();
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
    tflite::Tensor& input = graph.tensors[part_.inputs[i]];
    if (std::ranges::count(input_shapes[i], 0) > 0) {
      return Unsupported("tensor ", part_.inputs[i], " is empty");
    }
    input.shape = input_shapes[i];
  }
  NNHAL_ASSIGN_OR_RETURN(const LoadedModel lowered, LowerPart(graph, part_));
  CompileOptions options = settings_->compile;
  if (settings_->cache_folder)
    options.cache = {*settings_->cache_folder, ModelDigest(lowered.model)};
  NNHAL_ASSIGN_OR_RETURN(CompiledModel model, settings_->client->Compile(lowered.model, options));
  Shapes output_shapes;
  for (size_t i = 0; i < part_.outputs.size(); ++i) {
    const Dimensions& shape = lowered.model.interface()->outputs[i].dimensions;
    const bool is_scalar = lowered.outputs[i].rank == 0;
    output_shapes.emplace_back(shape.begin(), is_scalar ? shape.begin() : shape.end());
  }
  NNHAL_ASSIGN_OR_RETURN(Execution execution, Execution::Create(std::move(model)));
  return Compiled{std::move(input_shapes), std::move(output_shapes), std::move(execution)};
}

absl::Status Kernel::Invoke(litert::Context& context) {
  if (part_.outputs.empty()) return absl::OkStatus();
  if (!is_prepared_) return GeneralFailure("the model has not been prepared");
  Execution& execution = compiled_.front().execution;
  const std::vector<tflite::Tensor>& tensors = graph_->source.tensors;
  for (size_t i = 0; i < part_.inputs.size(); ++i) {
    const int32_t index = part_.inputs[i];
    NNHAL_RETURN_IF_ERROR(
        CopyIn(context.tensors[index], IsWide(tensors[index]), execution.input<std::byte>(i)),
        "tensor ", index);
  }
  NNHAL_ASSIGN_OR_RETURN(const ExecutionResult result, execution.Run());
  if (!result.outputs_sufficient()) return GeneralFailure("an output has outgrown its shape");
  for (size_t i = 0; i < part_.outputs.size(); ++i) {
    const int32_t index = part_.outputs[i];
    NNHAL_RETURN_IF_ERROR(
        CopyOut(execution.output<std::byte>(i), IsWide(tensors[index]), context.tensors[index]),
        "tensor ", index);
  }
  return absl::OkStatus();
}

}  // namespace nnhal::delegate
