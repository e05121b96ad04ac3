// Between ONNX's plain integers and the real numbers that they stand for.
#pragma once

#include <cstdint>
#include <optional>

#include "client/import/onnx/node_lowering.h"

namespace nnhal::onnx {

// An integer q stands for (q - zero_point) * scale. One value is for the whole tensor. Otherwise
// there is one for each block along `axis`, or a vector along it, or a tensor that broadcasts.
struct Scaling {
  std::optional<OperandId> scale;  // By default 1.
  std::optional<OperandId> zero_point;
  int64_t axis = 1;
  int64_t block_size = 0;
};

// Nothing if the node leaves it out.
std::optional<OperandId> OptionalInput(NodeLowering& node, size_t i);

// The scale that is input `i`, and the zero point after it.
Scaling ScalingAt(NodeLowering& node, size_t i, int64_t axis = 1);

// `type` is a float. A constant stays compressed if its scaling is constant too.
OperandId Dequantize(Emitter& to, OperandId x, const Scaling& scaling,
                     OperandType type = spec::kF32);

// x - zero_point, in `type`. It sets the scale aside.
OperandId Centered(Emitter& to, OperandId x, const Scaling& scaling, OperandType type);

// Divides in `precision`, rounds ties to even, and saturates at the range of `type`. Integers of 4
// and 2 bits come in 8, since only a constant could be packed.
OperandId Quantize(Emitter& to, OperandId x, const Scaling& scaling, OperandType type,
                   OperandType precision = spec::kF32);

// The type of 8 bits that holds the integers of a packed one. Any other stays as it is.
OperandType Unpacked(OperandType type);

// Fails unless `x` has integers of at most `bits`. `what` names it.
absl::Status ExpectIntegers(Emitter& to, OperandId x, int bits, std::string_view what);

}  // namespace nnhal::onnx
