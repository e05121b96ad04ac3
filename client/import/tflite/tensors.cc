#include "client/import/tflite/tensors.h"

#include <algorithm>
#include <utility>

#include "hal/base/status.h"
#include "hal/limits.h"
#include "hal/model/elements.h"

namespace nnhal::tflite {
namespace {

struct TypeMapping {
  TensorType source;
  OperandType plain;
  OperandType with_scale = plain;  // The scale of a wider integer matters only to its layer.
};
constexpr TypeMapping kTypes[] = {
    {TensorType::kFloat64, OperandType::kTensorFloat64},
    {TensorType::kFloat32, OperandType::kTensorFloat32},
    {TensorType::kFloat16, OperandType::kTensorFloat16},
    {TensorType::kBfloat16, OperandType::kTensorBfloat16},
    {TensorType::kInt64, OperandType::kTensorInt64},
    {TensorType::kUint64, OperandType::kTensorUint64},
    {TensorType::kInt32, OperandType::kTensorInt32},
    {TensorType::kUint32, OperandType::kTensorUint32},
    {TensorType::kInt16, OperandType::kTensorInt16, OperandType::kTensorQuant16Symm},
    {TensorType::kUint16, OperandType::kTensorUint16, OperandType::kTensorQuant16Asymm},
    {TensorType::kInt8, OperandType::kTensorInt8, OperandType::kTensorQuant8AsymmSigned},
    {TensorType::kUint8, OperandType::kTensorUint8, OperandType::kTensorQuant8Asymm},
    {TensorType::kInt4, OperandType::kTensorInt8, OperandType::kTensorQuant8AsymmSigned},
    {TensorType::kBool, OperandType::kTensorBool8},
};

absl::StatusOr<OperandInfo> DescribePerChannel(const Tensor& tensor) {
  const Quantization& quantization = tensor.quantization;
  if ((tensor.type != TensorType::kInt8 && tensor.type != TensorType::kInt4) ||
      !IsConstant(tensor) ||
      std::ranges::any_of(quantization.zero_points, [](int64_t point) { return point != 0; })) {
    return Unsupported("only int8 constants with zero points of 0 can have a scale per channel");
  }
  return PerChannelTensor({}, quantization.scales, quantization.axis);
}

}  // namespace

absl::StatusOr<OperandInfo> DescribeEncoding(const Tensor& tensor) {
  const TypeMapping* mapping = std::ranges::find(kTypes, tensor.type, &TypeMapping::source);
  if (mapping == std::end(kTypes)) return Unsupported(tensor.type, " tensors are not supported");
  if (!tensor.scheme.empty()) return Unsupported(tensor.scheme, " quantization is not supported");
  if (tensor.sparsity && (tensor.type == TensorType::kInt64 || tensor.type == TensorType::kInt32 ||
                          tensor.type == TensorType::kInt4)) {
    return Unsupported("sparse ", tensor.type, " tensors are not supported");
  }
  if (tensor.type == TensorType::kInt4 && tensor.data.empty()) {
    return Unsupported("only constants can be int4");
  }
  const auto& [scales, zero_points, axis] = tensor.quantization;
  OperandInfo info = {.type = scales.empty() ? mapping->plain : mapping->with_scale};
  if (!IsQuantized(info.type)) return info;
  if (scales.size() > 1) return DescribePerChannel(tensor);
  const int64_t zero_point = zero_points.empty() ? 0 : zero_points[0];
  if (!std::in_range<int32_t>(zero_point)) {
    return InvalidArgument("zero point ", zero_point, " is out of range");
  }
  info.scale = scales[0];
  info.zero_point = static_cast<int32_t>(zero_point);
  return info;
}

absl::StatusOr<OperandInfo> DescribeTensor(const Tensor& tensor) {
  NNHAL_ASSIGN_OR_RETURN(OperandInfo info, DescribeEncoding(tensor));
  if (std::ssize(tensor.shape) > kMaxRank) {
    return InvalidArgument("rank ", tensor.shape.size(), " is above the limit of ", kMaxRank);
  }
  info = info.WithExactShape({tensor.shape.begin(), tensor.shape.end()});
  NNHAL_RETURN_IF_ERROR(CheckedByteSize(info.type, info.dimensions).status());
  return info;
}

bool HasData(const Tensor& tensor) { return !tensor.data.empty() || tensor.sparsity; }

bool IsConstant(const Tensor& tensor) {
  return HasData(tensor) || std::ranges::count(tensor.shape, 0) > 0;
}

Dimensions SignatureOf(const Tensor& tensor) {
  const std::vector<int32_t>& signature = tensor.signature;
  if (signature.size() != tensor.shape.size() || std::ssize(signature) > kMaxRank ||
      std::ranges::count(signature, -1) == 0) {
    return {};
  }
  Dimensions declared;
  for (const int32_t size : signature) declared.push_back(std::max(size, 0));
  return declared;
}

// As LiteRT resets one.
double InitialValue(const OperandInfo& info) {
  return info.type == OperandType::kTensorQuant8AsymmSigned ? info.zero_point : 0;
}

absl::StatusOr<std::vector<std::byte>> UnpackInt4(const Tensor& tensor, int64_t count) {
  if (const int64_t size = DivideRoundingUp(count, 2); size != std::ssize(tensor.data)) {
    return InvalidArgument("needs ", size, " bytes of data, got ", tensor.data.size());
  }
  std::vector<std::byte> bytes(count);
  for (int64_t i = 0; i < count; ++i) {
    StoreAs(bytes.data(), i,
            static_cast<int8_t>(LoadInteger(ElementType::kInt4, tensor.data.data(), i)));
  }
  return bytes;
}

std::string ShortName(const Tensor& tensor) {
  constexpr size_t kLongestName = 1024;
  return tensor.name.substr(0, kLongestName);
}

}  // namespace nnhal::tflite
