#include "client/tflite/tensors.h"

#include <algorithm>
#include <utility>

#include "hal/elements.h"
#include "hal/limits.h"
#include "hal/status.h"

namespace nnhal::tflite {
namespace {

struct TypeMapping {
  TensorType source;
  OperandType operand;
};
constexpr TypeMapping kTypes[] = {
    {TensorType::kFloat32, OperandType::kTensorFloat32},
    {TensorType::kFloat16, OperandType::kTensorFloat16},
    {TensorType::kInt32, OperandType::kTensorInt32},
    {TensorType::kInt64, OperandType::kTensorInt32},
    {TensorType::kUint8, OperandType::kTensorQuant8Asymm},
    {TensorType::kInt8, OperandType::kTensorQuant8AsymmSigned},
    {TensorType::kBool, OperandType::kTensorBool8},
};

absl::StatusOr<OperandInfo> DescribePerChannel(const Tensor& tensor) {
  const Quantization& quantization = tensor.quantization;
  if (tensor.type != TensorType::kInt8 || tensor.data.empty() ||
      std::ranges::any_of(quantization.zero_points, [](int64_t point) { return point != 0; })) {
    return Unsupported("only int8 constants with zero points of 0 can have a scale per channel");
  }
  return PerChannelTensor({}, quantization.scales, quantization.axis);
}

}  // namespace

absl::StatusOr<OperandInfo> DescribeEncoding(const Tensor& tensor) {
  const TypeMapping* mapping = std::ranges::find(kTypes, tensor.type, &TypeMapping::source);
  if (mapping == std::end(kTypes)) return Unsupported(tensor.type, " tensors are not supported");
  if (tensor.is_compressed) return Unsupported("sparse and blockwise tensors are not supported");
  const auto& [scales, zero_points, axis] = tensor.quantization;
  OperandInfo info = {.type = mapping->operand};
  if (!IsQuantized(info.type)) {
    if (tensor.type == TensorType::kInt32 && scales.size() == 1) info.scale = scales[0];
    return info;
  }
  if (scales.size() > 1) return DescribePerChannel(tensor);
  const int64_t zero_point = zero_points.empty() ? 0 : zero_points[0];
  if (!std::in_range<int32_t>(zero_point)) {
    return InvalidArgument("zero point ", zero_point, " is out of range");
  }
  info.scale = scales.empty() ? 1 : scales[0];
  info.zero_point = static_cast<int32_t>(zero_point);
  return info;
}

absl::StatusOr<OperandInfo> DescribeTensor(const Tensor& tensor) {
  NNHAL_ASSIGN_OR_RETURN(OperandInfo info, DescribeEncoding(tensor));
  if (std::ssize(tensor.shape) > kMaxRank) {
    return InvalidArgument("rank ", tensor.shape.size(), " is above the limit of ", kMaxRank);
  }
  info.dimensions.assign(tensor.shape.begin(), tensor.shape.end());
  if (info.dimensions.empty()) info.dimensions = {1};
  NNHAL_RETURN_IF_ERROR(CheckedByteSize(info.type, info.dimensions).status());
  // To NNAPI a declared 0 would mean an unknown size.
  if (info.element_count() == 0) return Unsupported("tensors with no elements are not supported");
  return info;
}

bool IsConstant(const Tensor& tensor) {
  return !tensor.data.empty() || (tensor.shape.size() == 1 && tensor.shape[0] == 0);
}

absl::StatusOr<std::vector<int32_t>> ReadInts(const Tensor& tensor) {
  const bool is_wide = tensor.type == TensorType::kInt64;
  if (!is_wide && tensor.type != TensorType::kInt32) {
    return InvalidArgument("must be int32 or int64, got ", tensor.type);
  }
  if (!IsConstant(tensor)) return Unsupported("must be a constant");
  if (tensor.data.empty()) return std::vector<int32_t>();
  NNHAL_ASSIGN_OR_RETURN(const OperandInfo info, DescribeTensor(tensor));
  if (const int64_t size = info.byte_size() * (is_wide ? 2 : 1); size != std::ssize(tensor.data)) {
    return InvalidArgument("needs ", size, " bytes of data, got ", tensor.data.size());
  }
  std::vector<int32_t> values(info.element_count());
  for (int64_t i = 0; i < info.element_count(); ++i) {
    const int64_t value =
        is_wide ? LoadAs<int64_t>(tensor.data.data(), i) : LoadAs<int32_t>(tensor.data.data(), i);
    if (!std::in_range<int32_t>(value)) return Unsupported(value, " does not fit int32");
    values[i] = static_cast<int32_t>(value);
  }
  return values;
}

}  // namespace nnhal::tflite
