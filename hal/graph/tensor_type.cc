#include "hal/graph/tensor_type.h"

#include <algorithm>
#include <cmath>
#include <ostream>

namespace nnhal {

bool Quantization::operator==(const Quantization& other) const {
  if (channels != nullptr && other.channels != nullptr) return *channels == *other.channels;
  return scale == other.scale && zero_point == other.zero_point && channels == other.channels;
}

TensorType TensorType::Of(const OperandInfo& info) {
  TensorType type = {ElementTypeOf(info.type), info.dimensions};
  if (IsVendorType(info.type)) {
    type.opaque_size = static_cast<int32_t>(info.element_size());
  } else if (const ChannelQuantization* channels = info.channels()) {
    type.quantization.channels = std::make_shared<const ChannelQuantization>(*channels);
  } else if (info.type != OperandType::kTensorInt32) {
    type.quantization = {info.scale, info.zero_point};
  }
  return type;
}

ValueRange StoredRange(Activation activation, const TensorType& output) {
  const ValueRange real = RealRange(activation);
  const ValueRange storable = RangeOf(output.element);
  const auto stored = [&](double value) {
    if (output.scale() != 0) value = std::round(value / output.scale()) + output.zero_point();
    return std::clamp(value, storable.lowest, storable.highest);
  };
  return {stored(real.lowest), stored(real.highest)};
}

std::ostream& operator<<(std::ostream& stream, const TensorType& type) {
  stream << type.element << " " << ShapeText(type.dimensions);
  if (const ChannelQuantization* channels = type.channels()) {
    stream << " (" << channels->scales.size() << " scales along axis " << channels->axis << ")";
  } else if (type.is_quantized()) {
    stream << " (scale " << type.scale() << ", zero point " << type.zero_point() << ")";
  }
  return stream;
}

}  // namespace nnhal
