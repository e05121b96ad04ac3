// Quantized tensors that no type of a model can hold: an activation with a scale per channel, or
// 16 bits with that or with a zero point. The model holds plain integers, and nodes work on floats.
#pragma once

#include "client/import/common/emitter.h"
#include "client/import/tflite/source_graph.h"

namespace nnhal::tflite {

// The float32 values that the integers `x` of `tensor` stand for.
OperandId ApplyScales(importer::Emitter& to, OperandId x, const Tensor& tensor);

// The reverse, into integers of `encoding`. It rounds halves away from zero, and saturates.
OperandId RoundToScales(importer::Emitter& to, OperandId x, const Tensor& tensor,
                        const OperandInfo& encoding);

}  // namespace nnhal::tflite
