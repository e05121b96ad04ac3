// Convolutions and pools on operands of the caller's choice, with the node's attributes.
#pragma once

#include <optional>

#include "client/import/onnx/operators/operators.h"

namespace nnhal::onnx {

// In ONNX's layouts. They have one plain type, or the quantized types that CONV_2D takes together.
struct Layer {
  OperandId data;
  OperandId weights;
  std::optional<OperandId> bias;
  std::optional<OperandInfo> result;  // An encoding. By default it is that of the data.
};

// These read auto_pad, dilations, group, kernel_shape, pads and strides, and the second also
// output_padding and output_shape.
Result Convolve(NodeLowering& node, Layer layer);
Result ConvolveTransposed(NodeLowering& node, Layer layer);

// A convolution with no spatial axes: [rows, channels] by weights of [outputs, channels / groups].
OperandId MultiplyGroups(Emitter& to, const Layer& layer, int64_t groups);

// Of floats. The first reads auto_pad, ceil_mode, count_include_pad, dilations, kernel_shape, pads
// and strides.
Result AveragePool(NodeLowering& node, OperandId x);
Result GlobalAveragePool(NodeLowering& node, OperandId x);

}  // namespace nnhal::onnx
