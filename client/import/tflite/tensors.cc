#include "client/import/tflite/tensors.h"

#include <algorithm>
#include <utility>

#include "hal/base/status.h"
#include "hal/limits.h"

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
    {TensorType::kUint4, OperandType::kTensorUint8, OperandType::kTensorQuant8Asymm},
    {TensorType::kInt2, OperandType::kTensorInt8, OperandType::kTensorQuant8AsymmSigned},
    {TensorType::kBool, OperandType::kTensorBool8},
};

bool HasZeroPoint(const Tensor& tensor) {
  return std::ranges::any_of(tensor.quantization.zero_points,
                             [](int64_t point) { return point != 0; });
}

absl::StatusOr<OperandInfo> DescribePerChannel(const Tensor& tensor, OperandType type) {
  const Quantization& quantization = tensor.quantization;
  if (type != OperandType::kTensorQuant8AsymmSigned || HasZeroPoint(tensor)) {
    return Unsupported("a scale per channel needs int8 and zero points of 0");
  }
  return PerChannelTensor({}, quantization.scales, quantization.axis);
}

}  // namespace

absl::StatusOr<OperandInfo> DescribeEncoding(const Tensor& tensor) {
  const TypeMapping* mapping =
      std::ranges::find(kTypes, PartType(tensor.type), &TypeMapping::source);
  if (mapping == std::end(kTypes)) return Unsupported(tensor.type, " tensors are not supported");
  if (!tensor.scheme.empty()) return Unsupported(tensor.scheme, " quantization is not supported");
  if (tensor.sparsity && (tensor.type == TensorType::kInt64 || tensor.type == TensorType::kInt32 ||
                          HasPackedElements(tensor) || IsComplex(tensor))) {
    return Unsupported("sparse ", tensor.type, " tensors are not supported");
  }
  if (tensor.blocks) return Unsupported("only constants of at most 8 bits can have blocks");
  const auto& [scales, zero_points, axis] = tensor.quantization;
  const bool is_plain = scales.empty() || HasScalesApart(tensor);
  OperandInfo info = {.type = is_plain ? mapping->plain : mapping->with_scale};
  if (!IsQuantized(info.type)) return info;
  if (scales.size() > 1) return DescribePerChannel(tensor, info.type);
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
  info = info.WithExactShape(HeldShape(tensor, tensor.shape));
  NNHAL_RETURN_IF_ERROR(CheckedByteSize(info.type, info.dimensions).status());
  return info;
}

bool HasScalesApart(const Tensor& tensor) {
  const size_t scales = tensor.quantization.scales.size();
  switch (tensor.type) {
    case TensorType::kInt8:
    case TensorType::kUint8:
      return scales > 1 && !HasData(tensor);
    case TensorType::kInt16:
      return scales > 1 || (scales == 1 && HasZeroPoint(tensor));
    case TensorType::kUint16:
      return scales > 1;
    default:
      return false;
  }
}

TensorType PartType(TensorType type) {
  if (type == TensorType::kComplex64) return TensorType::kFloat32;
  return type == TensorType::kComplex128 ? TensorType::kFloat64 : type;
}

Dimensions HeldShape(const Tensor& tensor, std::span<const int32_t> shape) {
  Dimensions held(shape.begin(), shape.end());
  if (IsComplex(tensor)) held.push_back(2);
  return held;
}

std::optional<ElementType> StoredElement(const Tensor& tensor) {
  if (tensor.type == TensorType::kInt4) return ElementType::kInt4;
  if (tensor.type == TensorType::kUint4) return ElementType::kUint4;
  if (tensor.type == TensorType::kInt2) return ElementType::kInt2;
  const TypeMapping* mapping = std::ranges::find(kTypes, tensor.type, &TypeMapping::source);
  if (mapping == std::end(kTypes)) return std::nullopt;
  return ElementTypeOf(mapping->plain);
}

bool HasPackedElements(const Tensor& tensor) {
  const std::optional<ElementType> element = StoredElement(tensor);
  return element && IsPacked(*element);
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
  Dimensions declared = HeldShape(tensor, signature);
  for (int64_t& size : declared) size = std::max<int64_t>(size, 0);
  return declared;
}

DeclaredShape OpenShapeOf(const Tensor& tensor) {
  const Dimensions signature = SignatureOf(tensor);
  return signature.empty() ? DeclaredShape::Exactly(HeldShape(tensor, tensor.shape))
                           : DeclaredShape{signature};
}

// As LiteRT resets one.
double InitialValue(const OperandInfo& info) {
  return info.type == OperandType::kTensorQuant8AsymmSigned ? info.zero_point : 0;
}

std::string ShortName(const Tensor& tensor) {
  constexpr size_t kLongestName = 1024;
  return tensor.name.substr(0, kLongestName);
}

}  // namespace nnhal::tflite
