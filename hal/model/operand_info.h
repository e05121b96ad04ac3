// What kind of value an operand or tensor holds: its type, shape and quantization.
#pragma once

#include <cstddef>
#include <cstdint>
#include <iosfwd>
#include <utility>
#include <variant>
#include <vector>

#include "hal/model/extension.h"
#include "hal/model/operand_type.h"
#include "hal/model/shape.h"

namespace nnhal {

// One scale for each index along `axis`.
struct ChannelQuantization {
  std::vector<float> scales;
  int32_t axis = 0;

  bool operator==(const ChannelQuantization&) const = default;
};

using ExtensionData = std::vector<std::byte>;
using ExtraParams = std::variant<std::monostate, ChannelQuantization, ExtensionData>;

// A stored integer q stands for the real number (q - zero_point) * scale.
struct OperandInfo {
  OperandType type = OperandType::kFloat32;
  Dimensions dimensions;
  float scale = 0;
  int32_t zero_point = 0;
  ExtraParams extra_params;

  // For an extension's type. The validator fills it in if it knows the extension.
  ExtensionOperandType extension;

  // 0 for a type that is not known.
  int64_t element_size() const {
    return IsExtension(type) ? extension.byte_size : ElementSize(type);
  }
  bool is_tensor() const { return IsExtension(type) ? extension.is_tensor : IsTensor(type); }
  int rank() const { return static_cast<int>(dimensions.size()); }
  int64_t element_count() const { return ElementCount(dimensions); }
  int64_t byte_size() const { return element_size() * element_count(); }

  // Null unless quantized per channel.
  const ChannelQuantization* channels() const {
    return std::get_if<ChannelQuantization>(&extra_params);
  }

  // The same kind of value in another shape.
  OperandInfo WithShape(Dimensions shape) const {
    return {type, std::move(shape), scale, zero_point, extra_params, extension};
  }

  bool operator==(const OperandInfo&) const = default;
};

// As in hal/model/shape.h, and right for the types of extensions too.
absl::StatusOr<int64_t> CheckedByteSize(const OperandInfo& kind, std::span<const int64_t> shape);
inline bool IsFullyKnown(const OperandInfo& kind, std::span<const int64_t> declared) {
  return declared.empty() ? !kind.is_tensor() : IsFullyKnown(kind.type, declared);
}

// Whether two operands store values alike, whatever their shapes.
inline bool SameEncoding(const OperandInfo& a, const OperandInfo& b) {
  return a.type == b.type && a.scale == b.scale && a.zero_point == b.zero_point &&
         a.extra_params == b.extra_params && a.extension == b.extension;
}

// "TENSOR_QUANT8_ASYMM [1, 4] (scale 0.5, zero point 128)".
std::ostream& operator<<(std::ostream& stream, const OperandInfo& info);

OperandInfo Float32Tensor(Dimensions shape);
OperandInfo Float16Tensor(Dimensions shape);
OperandInfo Int32Tensor(Dimensions shape, float scale = 0);
OperandInfo BoolTensor(Dimensions shape);
OperandInfo Uint8Tensor(Dimensions shape, float scale, int32_t zero_point);
OperandInfo Int8Tensor(Dimensions shape, float scale, int32_t zero_point);
OperandInfo PerChannelTensor(Dimensions shape, std::vector<float> scales, int32_t axis);

}  // namespace nnhal
