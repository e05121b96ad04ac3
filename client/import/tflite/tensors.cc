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
  OperandType operand;
};
constexpr TypeMapping kTypes[] = {
    {TensorType::kFloat32, OperandType::kTensorFloat32},
    {TensorType::kFloat16, OperandType::kTensorFloat16},
    {TensorType::kInt32, OperandType::kTensorInt32},
    {TensorType::kInt64, OperandType::kTensorInt32},
    {TensorType::kUint8, OperandType::kTensorQuant8Asymm},
    {TensorType::kInt8, OperandType::kTensorQuant8AsymmSigned},
    {TensorType::kInt4, OperandType::kTensorQuant8AsymmSigned},
    {TensorType::kInt16, OperandType::kTensorQuant16Symm},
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
  if (tensor.sparsity &&
      (mapping->operand == OperandType::kTensorInt32 || tensor.type == TensorType::kInt4)) {
    return Unsupported("sparse ", tensor.type, " tensors are not supported");
  }
  const auto& [scales, zero_points, axis] = tensor.quantization;
  OperandInfo info = {.type = mapping->operand};
  if (!IsQuantized(info.type)) return info;
  if (tensor.type == TensorType::kInt4 && tensor.data.empty()) {
    return Unsupported("only constants can be int4");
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

absl::StatusOr<OperandInfo> DescribeConstant(const Tensor& tensor) {
  NNHAL_ASSIGN_OR_RETURN(OperandInfo info, DescribeEncoding(tensor));
  if (std::ssize(tensor.shape) > kMaxRank) {
    return InvalidArgument("rank ", tensor.shape.size(), " is above the limit of ", kMaxRank);
  }
  info.dimensions.assign(tensor.shape.begin(), tensor.shape.end());
  if (info.dimensions.empty()) info.dimensions = {1};
  NNHAL_RETURN_IF_ERROR(CheckedByteSize(info.type, info.dimensions).status());
  return info;
}

absl::StatusOr<OperandInfo> DescribeTensor(const Tensor& tensor) {
  NNHAL_ASSIGN_OR_RETURN(OperandInfo info, DescribeConstant(tensor));
  // To NNAPI a declared 0 would mean an unknown size.
  if (info.element_count() == 0) return Unsupported("tensors with no elements are not supported");
  return info;
}

bool IsConstant(const Tensor& tensor) {
  return !tensor.data.empty() || tensor.sparsity || std::ranges::count(tensor.shape, 0) > 0;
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

absl::StatusOr<std::vector<std::byte>> Repack(const Tensor& tensor, const OperandInfo& info) {
  const int64_t count = info.element_count();
  const bool is_wide = tensor.type == TensorType::kInt64;
  if (const int64_t size = is_wide ? count * 8 : DivideRoundingUp(count, 2);
      size != std::ssize(tensor.data)) {
    return InvalidArgument("needs ", size, " bytes of data, got ", tensor.data.size());
  }
  std::vector<std::byte> bytes(info.byte_size());
  for (int64_t i = 0; i < count; ++i) {
    if (!is_wide) {
      const int bits = std::to_integer<int>(tensor.data[i / 2]) >> (i % 2 * 4) & 0xf;
      StoreAs(bytes.data(), i, static_cast<int8_t>(bits < 8 ? bits : bits - 16));
      continue;
    }
    // The extremes of int64 mean "no limit", as the end of a slice for one.
    const auto value = LoadAs<int64_t>(tensor.data.data(), i);
    if (!std::in_range<int32_t>(value) && value != INT64_MAX && value > -INT64_MAX) {
      return Unsupported(value, " does not fit int32");
    }
    StoreAs(bytes.data(), i,
            static_cast<int32_t>(std::clamp<int64_t>(value, INT32_MIN, INT32_MAX)));
  }
  return bytes;
}

std::string ShortName(const Tensor& tensor) {
  constexpr size_t kLongestName = 1024;
  return tensor.name.substr(0, kLongestName);
}

}  // namespace nnhal::tflite
