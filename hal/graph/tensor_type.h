// The type of a graph's tensor is three independent things: its element, quantization and shape.
#pragma once

#include <cstdint>
#include <iosfwd>
#include <memory>
#include <utility>

#include "hal/model/activation.h"
#include "hal/model/element_type.h"
#include "hal/model/operand_info.h"
#include "hal/model/shape.h"

namespace nnhal {

// A stored integer q stands for the real number (q - zero_point) * scale. By default there is no
// quantization. An int32 bias has none either: its operation says what it counts in.
struct Quantization {
  float scale = 0;
  int32_t zero_point = 0;
  std::shared_ptr<const ChannelQuantization>
      channels;  // In place of those, along an axis or in blocks.

  bool operator==(const Quantization& other) const;
};

struct TensorType {
  ElementType element = ElementType::kFloat32;
  Dimensions dimensions;
  Quantization quantization;
  int32_t opaque_size = 0;  // The bytes of one opaque element.

  // The shape of `info` is taken as a resolved one.
  static TensorType Of(const OperandInfo& info);

  int rank() const { return static_cast<int>(dimensions.size()); }
  int64_t element_count() const { return ElementCount(dimensions); }
  int64_t element_size() const { return opaque_size + ElementSize(element); }
  int64_t byte_size() const {
    return opaque_size * element_count() + ByteSize(element, element_count());
  }

  bool is_quantized() const { return quantization.scale != 0 || quantization.channels != nullptr; }
  float scale() const { return quantization.scale; }
  int32_t zero_point() const { return quantization.zero_point; }
  const ChannelQuantization* channels() const { return quantization.channels.get(); }

  // Whether it has these elements, as plain numbers or with one scale and zero point for all.
  bool IsPlain(ElementType type) const { return element == type && !is_quantized(); }
  bool IsQuantizedAs(ElementType type) const { return element == type && scale() != 0; }

  TensorType WithShape(Dimensions shape) const {
    return {element, std::move(shape), quantization, opaque_size};
  }

  bool operator==(const TensorType&) const = default;
};

// Whether two tensors store values alike, whatever their shapes.
inline bool SameEncoding(const TensorType& a, const TensorType& b) {
  return a.element == b.element && a.quantization == b.quantization &&
         a.opaque_size == b.opaque_size;
}

// What `activation` lets through, in the stored values of `output` and within what those can hold.
ValueRange StoredRange(Activation activation, const TensorType& output);

// "int8 [1, 4] (scale 0.5, zero point -128)".
std::ostream& operator<<(std::ostream& stream, const TensorType& type);

}  // namespace nnhal
