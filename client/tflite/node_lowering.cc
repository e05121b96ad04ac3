#include "client/tflite/node_lowering.h"

#include <algorithm>

#include "client/tflite/tensors.h"
#include "hal/elements.h"
#include "hal/limits.h"

namespace nnhal::tflite {
namespace {

// Biases of zeros, copies of scales and the like. Real models need a few hundred kilobytes.
constexpr int64_t kMaxDerivedBytes = 64 << 20;

bool Is8Bit(TensorType type) { return type == TensorType::kInt8 || type == TensorType::kUint8; }

// An int64 result is held as int32, which is exact only if the operation cannot outgrow its inputs.
bool StaysWithinInt32(OperationType type) {
  using enum OperationType;
  constexpr OperationType kExact[] = {kArgmax, kArgmin, kReshape, kSqueeze, kExpandDims};
  return std::ranges::count(kExact, type) > 0;
}

}  // namespace

absl::Status NodeLowering::Run(absl::Status (*lower)(NodeLowering&)) && {
  const ModelBuilder::Checkpoint checkpoint = builder().Mark();
  const int64_t derived_bytes = model_.derived_bytes;
  const absl::Status result = lower(*this);
  // A kept error came first, and may be the cause of the returned one.
  absl::Status status = FirstError();
  status.Update(result);
  if (status.ok()) {
    for (const auto& [tensor, binding] : new_bindings_) model_.bindings[tensor] = binding;
  } else {
    builder().RollBack(checkpoint);
    model_.derived_bytes = derived_bytes;
  }
  return status;
}

const Binding* NodeLowering::FindBinding(int32_t tensor) const {
  if (model_.bindings[tensor]) return &*model_.bindings[tensor];
  const auto found = new_bindings_.find(tensor);
  return found != new_bindings_.end() ? &found->second : nullptr;
}

OperandId NodeLowering::Input(size_t i) {
  if (!FirstError().ok()) return {};
  if (const Binding* binding = FindBinding(node_.inputs[i])) return binding->operand;
  const absl::StatusOr<OperandId> constant = AddConstant(InputTensor(i));
  if (!constant.ok()) {
    status_ = WithContext(constant.status(), Text("input ", i));
    return {};
  }
  new_bindings_[node_.inputs[i]] = {*constant, InputTensor(i).shape.empty()};
  return *constant;
}

absl::StatusOr<OperandId> NodeLowering::AddConstant(const Tensor& tensor) {
  NNHAL_ASSIGN_OR_RETURN(OperandInfo info, DescribeTensor(tensor));
  OperandId constant;
  if (tensor.type == TensorType::kInt64) {
    NNHAL_RETURN_IF_ERROR(Charge(info.byte_size()));
    NNHAL_ASSIGN_OR_RETURN(std::vector<int32_t> values, ReadInts(tensor));
    constant = builder().Constant(std::move(info), std::move(values));
  } else {
    constant = builder().BorrowedConstant(std::move(info), tensor.data);
  }
  NNHAL_RETURN_IF_ERROR(builder().status());
  return constant;
}

std::vector<OperandOrScalar> NodeLowering::AllInputs() {
  std::vector<OperandOrScalar> inputs;
  for (size_t i = 0; i < input_count(); ++i) {
    if (HasInput(i)) inputs.emplace_back(Input(i));
  }
  return inputs;
}

bool NodeLowering::IsScalar(size_t i) {
  const Binding* binding = FindBinding(node_.inputs[i]);
  return binding != nullptr ? binding->is_scalar : InputTensor(i).shape.empty();
}

absl::StatusOr<Dimensions> NodeLowering::Shape(size_t i) {
  if (IsScalar(i)) return Dimensions();
  const Binding* binding = FindBinding(node_.inputs[i]);
  // A constant is only described, since the caller may yet give it another form.
  NNHAL_ASSIGN_OR_RETURN(
      const OperandInfo info,
      binding != nullptr ? builder().Info(binding->operand) : DescribeTensor(InputTensor(i)),
      "input ", i);
  if (!IsFullyKnown(info.type, info.dimensions)) {
    return Unsupported("the shape of input ", i, " is known only at run time");
  }
  return info.dimensions;
}

absl::StatusOr<std::vector<int32_t>> NodeLowering::Ints(size_t i) const {
  if (std::ssize(InputTensor(i).data) > kMaxParameterBytes) {
    return InvalidArgument("input ", i, " is above the limit of ", kMaxParameterBytes, " bytes");
  }
  NNHAL_ASSIGN_OR_RETURN(std::vector<int32_t> values, ReadInts(InputTensor(i)), "input ", i);
  return values;
}

absl::StatusOr<int32_t> NodeLowering::Int(size_t i) const {
  NNHAL_ASSIGN_OR_RETURN(const std::vector<int32_t> values, Ints(i));
  if (values.size() != 1)
    return InvalidArgument("input ", i, " needs 1 value, got ", values.size());
  return values[0];
}

OperandInfo NodeLowering::OutputInfo(size_t i) {
  absl::StatusOr<OperandInfo> info = DescribeEncoding(OutputTensor(i));
  if (info.ok()) return *std::move(info);
  status_.Update(WithContext(info.status(), Text("output ", i)));
  return {};
}

Activation NodeLowering::FusedActivation() {
  const auto activation = static_cast<Activation>(options().activation);
  if (activation < Activation::kNone || activation > Activation::kRelu6) {
    status_.Update(Unsupported("fused activation ", options().activation, " is not supported"));
  }
  return activation;
}

OperandId NodeLowering::Filled(const OperandInfo& info, double value) {
  const absl::StatusOr<int64_t> size = CheckedByteSize(info.type, info.dimensions);
  status_.Update(size.ok() ? Charge(*size) : size.status());
  if (!status_.ok()) return {};
  std::vector<std::byte> bytes(*size);
  for (int64_t i = 0; i < info.element_count(); ++i) {
    StoreElement(StorageOf(info.type), bytes.data(), i, value);
  }
  return builder().Constant(info, std::move(bytes));
}

OperandId NodeLowering::ShapeOperand(const Dimensions& shape) {
  return shape.empty() ? builder().Ints({1}) : builder().Ints({shape.begin(), shape.end()});
}

absl::Status NodeLowering::Charge(int64_t bytes) {
  model_.derived_bytes += bytes;
  if (model_.derived_bytes <= kMaxDerivedBytes) return absl::OkStatus();
  return OverLimit("the constants that importing adds are above the limit of ", kMaxDerivedBytes,
                   " bytes");
}

absl::Status NodeLowering::Emit(OperationType type, const std::vector<OperandOrScalar>& inputs,
                                const Dimensions& shape) {
  std::vector<std::optional<OperandInfo>> outputs;
  for (size_t i = 0; i < output_count(); ++i) {
    if (OutputTensor(i).type == TensorType::kInt64 && !StaysWithinInt32(type)) {
      return Unsupported("int64 results are not supported");
    }
    outputs.emplace_back(OutputInfo(i).WithShape(shape));
  }
  NNHAL_RETURN_IF_ERROR(FirstError());
  const ModelBuilder::Checkpoint checkpoint = builder().Mark();
  std::vector<OperandId> results = builder().ApplyMany(type, inputs, std::move(outputs));
  if (absl::Status refusal = builder().status(); !refusal.ok() && CanComputeInFloat()) {
    builder().RollBack(checkpoint);
    results = ComputeInFloat(type, inputs, shape);
    if (!builder().status().ok()) status_ = std::move(refusal);
  }
  for (size_t i = 0; i < results.size(); ++i) {
    const bool is_scalar =
        OutputTensor(i).shape.empty() && builder().Info(results[i]).dimensions == Dimensions{1};
    new_bindings_[node_.outputs[i]] = {results[i], is_scalar, /*can_be_output=*/true};
  }
  return FirstError();
}

absl::Status NodeLowering::EmitConstant(OperandId constant) {
  if (output_count() != 1) return InvalidArgument("needs 1 output, got ", output_count());
  if (OutputInfo().type != builder().Info(constant).type) {
    return InvalidArgument("the output cannot be ", OutputTensor().type);
  }
  new_bindings_[node_.outputs[0]] = {constant};
  return absl::OkStatus();
}

// Bytes without a scale stand for no real number, so they have no float form.
bool NodeLowering::CanComputeInFloat() const {
  const auto lacks_scale = [&](int32_t tensor) {
    return tensor != kNoTensor && Is8Bit(source_.tensors[tensor].type) &&
           source_.tensors[tensor].quantization.scales.empty();
  };
  return Is8Bit(OutputTensor().type) && std::ranges::none_of(node_.inputs, lacks_scale) &&
         std::ranges::none_of(node_.outputs, lacks_scale);
}

std::vector<OperandId> NodeLowering::ComputeInFloat(OperationType type,
                                                    std::vector<OperandOrScalar> inputs,
                                                    const Dimensions& shape) {
  for (OperandOrScalar& input : inputs) {
    const OperandId* operand = std::get_if<OperandId>(&input.value);
    if (operand != nullptr && IsQuantized(builder().Info(*operand).type)) {
      input = builder().Apply(OperationType::kDequantize, {*operand}, Float32Tensor({}));
    }
  }
  std::vector<OperandId> results = builder().ApplyMany(
      type, inputs, std::vector<std::optional<OperandInfo>>(output_count(), Float32Tensor(shape)));
  for (size_t i = 0; i < results.size(); ++i) {
    results[i] = builder().Apply(OperationType::kQuantize, {results[i]}, OutputInfo(i));
  }
  return results;
}

}  // namespace nnhal::tflite
