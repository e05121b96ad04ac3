#include "client/integrations/litert/kernel.h"

#include <algorithm>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/hash/hash.h"
#include "client/import/common/shape_inference.h"
#include "client/import/tflite/tensors.h"
#include "client/model_file.h"
#include "client/transport/log.h"
#include "hal/base/status.h"
#include "hal/validation/model_origin.h"

namespace nnhal::delegate {
namespace {

bool IsKnown(const DeclaredShape& shape) {
  return shape.is_exact || !NeedsToBeExact(shape.dimensions);
}

std::span<std::byte> BytesOf(const litert::Tensor& host) {
  return {host.data, host.data != nullptr ? host.byte_size : 0};
}

absl::Status Resize(litert::Context& context, const HostGraph& graph, int32_t tensor,
                    Dimensions shape) {
  if (tflite::IsComplex(graph.source.tensors[tensor])) shape.pop_back();  // That of the parts.
  OwnedIntArray sizes = NewIntArray(std::vector<int>(shape.begin(), shape.end()));
  if (sizes != nullptr && context.resize_tensor(&context, &context.tensors[tensor],
                                                sizes.release()) == litert::Status::kOk) {
    return absl::OkStatus();
  }
  return GeneralFailure("LiteRT cannot resize tensor ", tensor);
}

std::vector<DeclaredShape> ShapesOf(const std::vector<InterfaceOperand>& operands) {
  std::vector<DeclaredShape> shapes(operands.size());
  std::ranges::transform(operands, shapes.begin(), &OperandInfo::shape);
  return shapes;
}

size_t ChecksumOf(const Model& model) {
  const auto text = [](const std::byte* bytes, size_t size) {
    return std::string_view(reinterpret_cast<const char*>(bytes), size);
  };
  size_t checksum = absl::HashOf(text(model.operand_values.data(), model.operand_values.size()));
  for (const auto& pool : model.pools)
    checksum = absl::HashOf(checksum, text(pool->data(), pool->size()));
  return checksum;
}

}  // namespace

Kernel::Kernel(std::shared_ptr<const Settings> settings, std::shared_ptr<const HostGraph> graph,
               Part part)
    : settings_(std::move(settings)),
      graph_(std::move(graph)),
      part_(std::move(part)),
      keeps_sizes_open_(settings_->shapes == Shapes::kOpen) {}

absl::Status Kernel::Prepare(litert::Context& context) {
  if (part_.outputs.empty()) return absl::OkStatus();
  std::vector<Dimensions> shapes;
  shapes.reserve(part_.inputs.size());
  for (const int32_t input : part_.inputs) {
    shapes.push_back(tflite::HeldShape(graph_->source.tensors[input],
                                       litert::ValuesOf(context.tensors[input].shape)));
  }
  if (!std::exchange(is_prepared_, false) || shapes != input_shapes_) {
    input_shapes_ = std::move(shapes);
    NNHAL_RETURN_IF_ERROR(Follow());
  }
  for (size_t i = 0; i < part_.outputs.size(); ++i) {
    litert::Tensor& output = context.tensors[part_.outputs[i]];
    if (output.is_variable) continue;
    if (IsKnown(output_shapes_[i])) {
      NNHAL_RETURN_IF_ERROR(
          Resize(context, *graph_, part_.outputs[i], output_shapes_[i].dimensions));
    } else if (output.allocation != litert::Allocation::kDynamic) {
      output.allocation = litert::Allocation::kDynamic;
      output.data = nullptr;
    }
  }
  is_prepared_ = true;
  return absl::OkStatus();
}

absl::Status Kernel::Follow() {
  std::vector<DeclaredShape> fixed(input_shapes_.size());
  std::ranges::transform(input_shapes_, fixed.begin(), DeclaredShape::Exactly);
  if (compiled_ && compiled_->outline) {
    auto outputs = InferOutputShapes(*compiled_->outline, input_shapes_);
    if (outputs.ok()) {
      output_shapes_ = *std::move(outputs);
      return absl::OkStatus();
    }
  } else if (compiled_ && ShapesOf(compiled_->model.inputs()) == fixed) {
    output_shapes_ = ShapesOf(compiled_->model.outputs());
    return absl::OkStatus();
  }
  if (const std::vector<DeclaredShape> open = OpenShapes(); keeps_sizes_open_ && open != fixed) {
    const absl::Status status = Compile(open);
    // Of shapes that cannot run, the error below names the file's node.
    if (!absl::IsUnimplemented(status) && !absl::IsInvalidArgument(status)) return status;
    LogIfAsked("a part cannot keep its sizes open: ", status.message());
    keeps_sizes_open_ = !absl::IsUnimplemented(status);
  }
  return Compile(fixed);
}

// LiteRT lets a program resize any axis, whatever the signatures say. One that it has resized is
// open from then on.
std::vector<DeclaredShape> Kernel::OpenShapes() const {
  std::vector<DeclaredShape> shapes;
  for (size_t i = 0; i < input_shapes_.size(); ++i) {
    DeclaredShape& shape = shapes.emplace_back(DeclaredShape::Exactly(input_shapes_[i]));
    const auto allow = [&](const DeclaredShape& other) {
      if (other.dimensions.size() == shape.dimensions.size()) shape = EitherShape(shape, other);
    };
    Dimensions signature = tflite::SignatureOf(graph_->source.tensors[part_.inputs[i]]);
    for (size_t axis = 0; axis < std::min(signature.size(), shape.dimensions.size()); ++axis) {
      if (signature[axis] != 0) signature[axis] = shape.dimensions[axis];
    }
    if (!signature.empty()) allow({signature});
    if (compiled_) allow(compiled_->model.inputs()[i].shape());
  }
  return shapes;
}

absl::Status Kernel::Compile(const std::vector<DeclaredShape>& shapes) {
  const absl::Cleanup trim = [] { TrimHeap(); };  // Once the lowered model is gone.
  NNHAL_ASSIGN_OR_RETURN(const ValidatedModel lowered, LowerPart(graph_->source, part_, shapes));
  std::vector<DeclaredShape> outputs = ShapesOf(lowered.interface()->outputs);
  std::optional<Model> outline;
  if (!std::ranges::all_of(shapes, IsKnown)) {
    NNHAL_ASSIGN_OR_RETURN(outputs, InferOutputShapes(*lowered, input_shapes_));
    outline.emplace(*lowered).pools.clear();
  }
  // The weights stay in LiteRT, so a client that needs the model again lowers it again. LiteRT maps
  // its file, which may have been rewritten by then.
  const auto reload = [graph = graph_, part = part_, shapes,
                       checksum = ChecksumOf(*lowered)]() -> absl::StatusOr<ValidatedModel> {
    NNHAL_ASSIGN_OR_RETURN(ValidatedModel again, LowerPart(graph->source, part, shapes));
    if (ChecksumOf(*again) == checksum) return again;
    return GeneralFailure("model ", Quoted(graph->name),
                          " is needed again, but has been rewritten since it was loaded");
  };
  const auto origin = std::make_shared<const ModelOrigin>(ModelOrigin{graph_->name, reload});
  NNHAL_ASSIGN_OR_RETURN(CompiledModel model, settings_->client->Compile(lowered.WithOrigin(origin),
                                                                         settings_->compile));
  compiled_ = {std::move(model), std::move(outline)};
  output_shapes_ = std::move(outputs);
  return absl::OkStatus();
}

absl::Status Kernel::Invoke(litert::Context& context) {
  if (part_.outputs.empty()) return absl::OkStatus();
  if (!is_prepared_) return GeneralFailure("the model has not been prepared");
  std::vector<InputBuffer> inputs;
  inputs.reserve(part_.inputs.size());
  for (size_t i = 0; i < part_.inputs.size(); ++i) {
    inputs.push_back(
        InputBuffer::Exactly(BytesOf(context.tensors[part_.inputs[i]]), input_shapes_[i]));
  }
  if (!std::ranges::all_of(output_shapes_, IsKnown)) return RunToDynamicOutputs(context, inputs);
  std::vector<OutputBuffer> outputs;
  outputs.reserve(part_.outputs.size());
  for (size_t i = 0; i < part_.outputs.size(); ++i) {
    outputs.push_back(OutputBuffer::Exactly(BytesOf(context.tensors[part_.outputs[i]]),
                                            output_shapes_[i].dimensions));
  }
  NNHAL_ASSIGN_OR_RETURN(const ExecutionResult result, compiled_->model.RunOn(inputs, outputs));
  if (!result.outputs_sufficient()) return GeneralFailure("an output has outgrown its shape");
  return absl::OkStatus();
}

absl::Status Kernel::RunToDynamicOutputs(litert::Context& context,
                                         std::span<const InputBuffer> inputs) {
  std::vector<Array> arrays;
  for (const InputBuffer& input : inputs) {
    arrays.push_back({compiled_->model.inputs()[arrays.size()].WithExactShape(input.dimensions),
                      {input.bytes.begin(), input.bytes.end()}});
  }
  NNHAL_ASSIGN_OR_RETURN(arrays, compiled_->model.Run(arrays));
  for (size_t i = 0; i < arrays.size(); ++i) {
    const litert::Tensor& host = context.tensors[part_.outputs[i]];
    if (host.allocation == litert::Allocation::kDynamic) {
      NNHAL_RETURN_IF_ERROR(Resize(context, *graph_, part_.outputs[i], arrays[i].info.dimensions));
    }
    if (BytesOf(host).size() != arrays[i].bytes.size()) {
      return InvalidArgument("tensor ", part_.outputs[i], ": needs ", arrays[i].bytes.size(),
                             " bytes, got ", BytesOf(host).size());
    }
    std::ranges::copy(arrays[i].bytes, host.data);
  }
  return absl::OkStatus();
}

}  // namespace nnhal::delegate
