// What kind of value an operand or tensor holds: its type, shape and quantization.
#pragma once

#include <cstddef>
#include <cstdint>
#include <iosfwd>
#include <span>
#include <string>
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

  // The rest is only for compressed weights.
  std::vector<int32_t> zero_points;  // One for each scale, or none if all are 0.

  // If above 0, each run of this many elements along `axis` has a scale of its own. The scales then
  // have the tensor's shape, but with one entry along `axis` for each block.
  int32_t block_size = 0;

  // Which scale and zero point the element at `index` of a tensor with this shape has.
  int64_t ScaleIndex(std::span<const int64_t> shape, int64_t index) const;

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

  // For a vendor's type. The validator fills it in if it knows the extension.
  ExtensionOperandType extension;

  bool is_exact = false;  // As in DeclaredShape.

  // For an input of the main subgraph: none, or a name for each axis, which may be empty. Unknown
  // sizes with the same name are equal in every run.
  std::vector<std::string> size_names;

  // 0 for a type that is not known.
  int64_t element_size() const {
    return IsVendorType(type) ? extension.byte_size : ElementSize(type);
  }
  bool is_tensor() const { return IsVendorType(type) ? extension.is_tensor : IsTensor(type); }
  int rank() const { return static_cast<int>(dimensions.size()); }
  int64_t element_count() const { return ElementCount(dimensions); }
  int64_t byte_size() const {
    return IsVendorType(type) ? element_size() * element_count()
                              : ByteSize(ElementTypeOf(type), element_count());
  }
  DeclaredShape shape() const { return {dimensions, is_exact}; }

  // Null unless quantized per channel.
  const ChannelQuantization* channels() const {
    return std::get_if<ChannelQuantization>(&extra_params);
  }

  // Whether it has packed elements, or a built-in type and a quantization. Such an operand is a
  // constant, which only the general DEQUANTIZE reads.
  bool is_compressed() const {
    return IsBuiltIn(type) &&
           (IsPacked(ElementTypeOf(type)) || scale != 0 || channels() != nullptr);
  }

  // The same kind of value in another shape, in which 0 is unknown.
  OperandInfo WithShape(Dimensions shape) const {
    return {type, std::move(shape), scale, zero_point, extra_params, extension};
  }
  OperandInfo WithDeclaredShape(DeclaredShape shape) const {
    OperandInfo info = WithShape(std::move(shape.dimensions));
    info.is_exact = shape.is_exact && is_tensor();
    return info;
  }
  OperandInfo WithExactShape(Dimensions resolved) const {
    return WithDeclaredShape(DeclaredShape::Exactly(std::move(resolved)));
  }

  bool operator==(const OperandInfo&) const = default;
};

// As in hal/model/shape.h, and right for the types of extensions too.
absl::StatusOr<int64_t> CheckedByteSize(const OperandInfo& kind, std::span<const int64_t> shape);

// Whether a declared shape leaves nothing unknown.
inline bool IsFullyKnown(const OperandInfo& kind, const DeclaredShape& declared) {
  return declared.is_exact ||
         (declared.has_rank() ? !NeedsToBeExact(declared.dimensions) : !kind.is_tensor());
}
inline bool IsFullyKnown(const OperandInfo& info) { return IsFullyKnown(info, info.shape()); }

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
OperandInfo Int64Tensor(Dimensions shape);
OperandInfo BoolTensor(Dimensions shape);
OperandInfo Uint8Tensor(Dimensions shape, float scale, int32_t zero_point);
OperandInfo Int8Tensor(Dimensions shape, float scale, int32_t zero_point);
OperandInfo PerChannelTensor(Dimensions shape, std::vector<float> scales, int32_t axis);

}  // namespace nnhal
