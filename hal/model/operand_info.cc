#include "hal/model/operand_info.h"

#include <ostream>

#include "hal/base/byte_size.h"
#include "hal/base/status.h"
#include "hal/limits.h"

namespace nnhal {

int64_t ChannelQuantization::ScaleIndex(std::span<const int64_t> shape, int64_t index) const {
  const int64_t inner = ElementCount(shape.subspan(axis + 1));
  const int64_t along = index / inner % shape[axis];
  if (block_size == 0) return along;
  const int64_t outer = index / inner / shape[axis];
  return (outer * DivideRoundingUp(shape[axis], block_size) + along / block_size) * inner +
         index % inner;
}

absl::StatusOr<int64_t> CheckedByteSize(const OperandInfo& kind, std::span<const int64_t> shape) {
  NNHAL_ASSIGN_OR_RETURN(const int64_t core_size, CheckedByteSize(kind.type, shape));
  if (!IsVendorType(kind.type)) return core_size;
  const int64_t size = kind.element_size() * ElementCount(shape);
  if (size <= kMaxOperandBytes) return size;
  return InvalidArgument(kind.WithShape({shape.begin(), shape.end()}), " is above the limit of ",
                         SizeText(kMaxOperandBytes));
}

std::ostream& operator<<(std::ostream& stream, const OperandInfo& info) {
  stream << info.type;
  if (info.shape().has_rank()) stream << " " << ShapeText(info.dimensions);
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

OperandInfo Int64Tensor(Dimensions shape) { return {OperandType::kTensorInt64, std::move(shape)}; }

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
