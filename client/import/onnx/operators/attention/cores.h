// The parts of com.microsoft's operators that their quantized forms share.
#pragma once

#include <cstddef>
#include <optional>

#include "client/import/onnx/operators/operators.h"

namespace nnhal::onnx {

// The tables and the norm's parameters, all as floats.
struct Embeddings {
  OperandId words;
  OperandId positions;
  OperandId segments;  // No operand, if the node has none.
  OperandId gains;
  OperandId biases;
  std::optional<OperandId> position_ids;
};

// EmbedLayerNormalization. It reads the attribute `epsilon`, and the inputs 0, 1 and 7: the ids of
// the words and of the segments, and the mask. It yields the outputs after the first.
Result EmbedAndNormalize(NodeLowering& node, const Embeddings& tables);

}  // namespace nnhal::onnx
