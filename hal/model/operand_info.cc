#include "hal/model/operand_info.h"

#include <ostream>

#include "hal/base/status.h"
#include "hal/limits.h"

namespace nnhal {

absl::StatusOr<int64_t> CheckedByteSize(const OperandInfo& kind, std::span<const int64_t> shape) {
  NNHAL_ASSIGN_OR_RETURN(const int64_t core_size, CheckedByteSize(kind.type, shape));
  if (!IsExtension(kind.type)) return core_size;
  const int64_t size = kind.element_size() * ElementCount(shape);
  if (size <= kMaxOperandBytes) return size;
  return InvalidArgument(kind.WithShape({shape.begin(), shape.end()}), " is above the limit of ",
                         kMaxOperandBytes, " bytes");
}

std::ostream& operator<<(std::ostream& stream, const OperandInfo& info) {
  stream << info.type;
  if (!info.dimensions.empty()) stream << " " << ShapeText(info.dimensions);
  if (info.scale != 0 || info.zero_point != 0) {
    stream << " (scale " << info.scale << ", zero point " << info.zero_point << ")";
  }
  return stream;
}

OperandInfo Float32Tensor(Dimensions shape) {
  return {OperandType::kTensorFloat32, std::move(shape)};
}

OperandInfo Float16Tensor(Dimensions shape) {
  return {OperandType::kTensorFloat16, std::move(shape)};
}

OperandInfo Int32Tensor(Dimensions shape, float scale) {
  return {OperandType::kTensorInt32, std::move(shape), scale};
}

OperandInfo BoolTensor(Dimensions shape) { return {OperandType::kTensorBool8, std::move(shape)}; }

OperandInfo Uint8Tensor(Dimensions shape, float scale, int32_t zero_point) {
  return {OperandType::kTensorQuant8Asymm, std::move(shape), scale, zero_point};
}

OperandInfo Int8Tensor(Dimensions shape, float scale, int32_t zero_point) {
  return {OperandType::kTensorQuant8AsymmSigned, std::move(shape), scale, zero_point};
}

OperandInfo PerChannelTensor(Dimensions shape, std::vector<float> scales, int32_t axis) {
  return {.type = OperandType::kTensorQuant8SymmPerChannel,
          .dimensions = std::move(shape),
          .extra_params = ChannelQuantization{std::move(scales), axis}};
}

}  // namespace nnhal
