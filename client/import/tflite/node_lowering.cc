#include "client/import/tflite/node_lowering.h"

#include <algorithm>
#include <utility>

#include "client/import/tflite/compressed_weights.h"
#include "client/import/tflite/scaled_integers.h"
#include "client/import/tflite/sparsity.h"
#include "client/import/tflite/tensors.h"
#include "hal/model/elements.h"
#include "hal/operations/spec.h"

namespace nnhal::tflite {
namespace {

// Whether its stored integers are the numbers that they stand for.
bool HasUnitSteps(const OperandInfo& info) {
  return IsPlainInteger(info.type) || (info.scale == 1 && info.zero_point == 0);
}

// Integers of 4 or 2 bits are computed in 8, and then saturate.
OperandId Narrowed(Emitter& to, OperandId x, ElementType element) {
  const OperandInfo encoding = to.Encoding(x);
  const auto [lowest, highest] = RangeOf(element);
  x = to.Reinterpret(x, {TensorTypeOf(ElementTypeOf(encoding.type))});
  return to.Reinterpret(importer::Clamp(to, x, lowest, highest), encoding);
}

}  // namespace

absl::Status NodeLowering::Run(absl::Status (*lower)(NodeLowering&)) && {
  const ModelBuilder::Checkpoint checkpoint = builder().Mark();
  // A kept error came first, and may be the cause of the returned one.
  if (Spend(1 + std::ssize(node_.inputs) + std::ssize(node_.outputs))) Fail(lower(*this));
  absl::Status result = status();
  if (result.ok()) {
    for (auto& [tensor, binding] : new_bindings_) graph_.Bind(tensor, std::move(binding));
  } else {
    RollBack(checkpoint);
  }
  return result;
}

const Tensor& NodeLowering::InputTensor(size_t i) const {
  static const Tensor* const blank = new Tensor;
  return HasInput(i) ? graph_.source().tensors[node_.inputs[i]] : *blank;
}

Binding NodeLowering::InputBinding(size_t i) {
  if (!HasInput(i)) Fail(InvalidArgument("input ", i, " is required"));
  const Tensor& tensor = InputTensor(i);
  // Every look at an operand copies its scales.
  constexpr int64_t kScalesPerStep = 256;
  if (!Spend(std::ssize(tensor.quantization.scales) / kScalesPerStep)) return {};
  const auto pending = new_bindings_.find(node_.inputs[i]);
  const Binding* binding =
      pending != new_bindings_.end() ? &pending->second : graph_.Find(node_.inputs[i]);
  if (binding == nullptr) {
    const ModelBuilder::Checkpoint checkpoint = builder().Mark();
    const absl::StatusOr<OperandId> constant = AddConstant(tensor);
    if (constant.ok()) return new_bindings_[node_.inputs[i]] = {*constant};
    RollBack(checkpoint);
    return {Fail(WithContext(constant.status(), Text("input ", i)))};
  }
  // Files often hold stale shapes, so even the rank is believed only when there is a need.
  if (Info(binding->operand).rank() == 0 && !tensor.shape.empty() &&
      std::ssize(tensor.shape) <= kMaxRank) {
    builder().Declare(binding->operand, HeldShape(tensor, std::vector(tensor.shape.size(), 0)));
  }
  return *binding;
}

OperandId NodeLowering::Input(size_t i) {
  const Binding binding = InputBinding(i);
  if (binding.resource) Fail(Unsupported("input ", i, " cannot be the handle of a variable"));
  const Tensor& tensor = InputTensor(i);
  return HasScalesApart(tensor) ? ApplyScales(*this, binding.operand, tensor) : binding.operand;
}

OperandId NodeLowering::IntegerInput(size_t i) {
  const OperandId x = Input(i);
  const Tensor& tensor = InputTensor(i);
  if (HasScalesApart(tensor)) return InputBinding(i).operand;
  if (!status().ok() || !IsCompressed(tensor)) return x;
  const absl::StatusOr<OperandId> widened = AddWidened(tensor);
  return widened.ok() ? *widened : Fail(WithContext(widened.status(), Text("input ", i)));
}

absl::StatusOr<OperandId> NodeLowering::AddConstant(const Tensor& tensor) {
  Credit(tensor.data);
  if (IsCompressed(tensor)) return AddCompressed(tensor);
  NNHAL_ASSIGN_OR_RETURN(OperandInfo info, DescribeTensor(tensor));
  if (info.element_count() > 0 && !tensor.is_variable) return AddStored(tensor, std::move(info));
  if (info.element_count() > 0 && graph_.depth() > 0) {
    return Unsupported("only the main graph can have variable tensors");
  }
  const OperandId constant = Constant(info, {InitialValue(info)});
  NNHAL_RETURN_IF_ERROR(status());
  return constant;
}

absl::StatusOr<OperandId> NodeLowering::AddStored(const Tensor& tensor, OperandInfo info) {
  OperandId constant;
  if (!tensor.sparsity) {
    constant = builder().BorrowedConstant(std::move(info), tensor.data);
  } else if (Charge(info.byte_size())) {
    NNHAL_ASSIGN_OR_RETURN(std::vector<std::byte> bytes,
                           Densify(*tensor.sparsity, tensor.data, info), "sparse tensor");
    constant = builder().Constant(std::move(info), std::move(bytes));
  }
  NNHAL_RETURN_IF_ERROR(status());
  return constant;
}

// A driver fuses the DEQUANTIZE into the products and lookups that read it.
absl::StatusOr<OperandId> NodeLowering::AddCompressed(const Tensor& tensor) {
  NNHAL_ASSIGN_OR_RETURN(OperandInfo info, DescribeCompressed(graph_.source(), tensor));
  if (const ChannelQuantization* channels = info.channels()) {
    Charge((std::ssize(channels->scales) + std::ssize(channels->zero_points)) * sizeof(float));
  }
  NNHAL_ASSIGN_OR_RETURN(const OperandId stored, AddStored(tensor, std::move(info)));
  const OperandId values = Convert(stored, Float32Tensor({}));
  NNHAL_RETURN_IF_ERROR(status());
  return values;
}

absl::StatusOr<OperandId> NodeLowering::AddWidened(const Tensor& tensor) {
  NNHAL_ASSIGN_OR_RETURN(OperandInfo info, DescribeWidened(tensor));
  if (!HasPackedElements(tensor)) return AddStored(tensor, std::move(info));
  if (!Charge(info.byte_size())) return status();
  NNHAL_ASSIGN_OR_RETURN(std::vector<std::byte> bytes, Widen(tensor, info.element_count()));
  return builder().Constant(std::move(info), std::move(bytes));
}

Emitter::Inputs NodeLowering::AllInputs() {
  Inputs inputs;
  for (size_t i = 0; i < input_count(); ++i) inputs.emplace_back(Input(i));
  return inputs;
}

OperandId NodeLowering::IndexInput(size_t i) {
  const OperandId x = Input(i);
  const OperandInfo info = Info(x);
  const bool is_narrow = IsInteger(ElementTypeOf(info.type)) && info.element_size() < 4;
  return is_narrow ? Apply(OperationType::kCast, {x}, Int32Tensor({})) : x;
}

OperandId NodeLowering::ParameterInput(size_t i) {
  const OperandId x = Input(i);
  return IsConstant(x) && HasRankZero(x) ? Reshape(x, {1}) : x;
}

OperandId NodeLowering::RealInput(size_t i, const std::vector<float>& scales) {
  const Tensor& tensor = InputTensor(i);
  const bool is_wide = tensor.type == TensorType::kInt64;
  if (!is_wide && tensor.type != TensorType::kInt32) return Convert(Input(i), Float32Tensor({}));
  const std::vector<float>& steps = scales.empty() ? tensor.quantization.scales : scales;
  const int64_t count = std::ssize(tensor.data) / (is_wide ? 8 : 4);
  if (count == 0 || steps.empty()) {
    return Fail(Unsupported("input ", i, ": a quantized ", tensor.type, " must be a constant"));
  }
  if (!Charge(count * sizeof(float))) return {};
  std::vector<float> values(count);
  for (int64_t at = 0; at < count; ++at) {
    const std::byte* data = tensor.data.data();
    const int64_t stored = is_wide ? LoadAs<int64_t>(data, at) : LoadAs<int32_t>(data, at);
    values[at] = static_cast<float>(stored) * steps[at % std::ssize(steps)];
  }
  return builder().Constant(Float32Tensor({count}), std::move(values));
}

absl::StatusOr<Dimensions> NodeLowering::FixedShape(size_t i, size_t rank) {
  const OperandInfo info = Info(Input(i));
  if (info.dimensions.size() != rank) {
    return InvalidArgument("input ", i, " must have rank ", rank, ", got shape ",
                           ShapeText(info.dimensions));
  }
  if (info.is_exact) return Unsupported("input ", i, " cannot be empty");
  if (IsFullyKnown(info)) return info.dimensions;
  return Unsupported("the shape of input ", i, " is known only at run time");
}

absl::StatusOr<Dimensions> NodeLowering::Ints(size_t i) {
  const Sizes sizes = Elements(Input(i));
  NNHAL_RETURN_IF_ERROR(status());
  Dimensions values;
  for (const Size& size : sizes) {
    if (!size.value) return Unsupported("input ", i, ": must be a constant");
    if (!std::in_range<int32_t>(*size.value)) {
      return InvalidArgument("input ", i, ": ", *size.value, " is out of range");
    }
    values.push_back(*size.value);
  }
  return values;
}

Size NodeLowering::SizeInput(size_t i) {
  const Sizes values = Elements(IndexInput(i));
  if (values.size() == 1) return values[0];
  Fail(InvalidArgument("input ", i, " needs 1 value, got ", values.size()));
  return 0;
}

OperandInfo NodeLowering::OutputInfo(size_t i) {
  return HasScalesApart(OutputTensor(i)) ? Float32Tensor({}) : StoredOutputInfo(i);
}

OperandInfo NodeLowering::StoredOutputInfo(size_t i) {
  absl::StatusOr<OperandInfo> info = DescribeEncoding(OutputTensor(i));
  if (info.ok()) return *std::move(info);
  Fail(WithContext(info.status(), Text("output ", i)));
  return {};
}

OperandInfo NodeLowering::OutputInfoOrScalar() {
  const bool is_scalar = OutputTensor().shape.empty() && OutputTensor().has_rank;
  return is_scalar ? OutputInfo().WithExactShape({}) : OutputInfo();
}

Activation NodeLowering::FusedActivation() {
  const auto activation = static_cast<Activation>(options().activation);
  if (activation < Activation::kNone || activation > Activation::kRelu6) {
    Fail(Unsupported("fused activation ", options().activation, " is not supported"));
  }
  return activation;
}

absl::Status NodeLowering::Yield(OperandId x, size_t i) {
  const Tensor& tensor = OutputTensor(i);
  const OperandInfo wanted = StoredOutputInfo(i);
  NNHAL_RETURN_IF_ERROR(status());
  const OperandInfo given = Encoding(x);
  if (HasScalesApart(tensor) && given.type == spec::kF32) {
    x = RoundToScales(*this, x, tensor, wanted);
  } else if (given.type == wanted.type) {
    x = Convert(x, wanted);
  } else if (ElementTypeOf(given.type) == ElementTypeOf(wanted.type) && HasUnitSteps(given) &&
             HasUnitSteps(wanted)) {
    x = Reinterpret(x, wanted);
  } else {
    return InvalidArgument("output ", i, " must be ", given, ", got ", wanted);
  }
  if (HasPackedElements(tensor)) x = Narrowed(*this, x, *StoredElement(tensor));
  if (graph_.trust() != Trust::kRanks) builder().Declare(x, SignatureOf(tensor));
  YieldBinding({x}, i);
  return status();
}

void NodeLowering::MarkDetection(size_t i, DetectionRole role, int64_t class_count) {
  Binding& binding = new_bindings_[node_.outputs[i]];
  binding.detection = role;
  binding.class_count = class_count;
}

absl::Status NodeLowering::Emit(OperationType type, const Inputs& inputs) {
  std::vector<OperandInfo> outputs;
  outputs.reserve(output_count());
  for (size_t i = 0; i < output_count(); ++i) outputs.push_back(OutputInfo(i));
  const std::vector<OperandId> results = ApplyMany(type, inputs, outputs);
  for (size_t i = 0; i < results.size(); ++i) NNHAL_RETURN_IF_ERROR(Yield(results[i], i));
  return absl::OkStatus();
}

void NodeLowering::Update(size_t i, OperandId x) {
  if (!InputTensor(i).is_variable) return;
  if (HasScalesApart(InputTensor(i)))
    Fail(Unsupported("a variable cannot be quantized as input ", i, " is"));
  const OperandInfo before = Info(Input(i));
  const OperandId after = Convert(x, before);
  builder().Declare(after, before.shape());
  new_bindings_[node_.inputs[i]] = {after};
}

}  // namespace nnhal::tflite
