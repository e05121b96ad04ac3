// The parts of com.microsoft's operators that their quantized forms share.
#pragma once

#include <cstddef>
#include <optional>

#include "client/import/onnx/operators/operators.h"

namespace nnhal::onnx {

// Where these are among a node's inputs. kAnyNumber is for one that the operator does not have.
struct AttentionInputs {
  size_t mask;
  size_t past;
  size_t bias = kAnyNumber;
  size_t past_length = kAnyNumber;
};

// Attention, from its product on. `projected` has the queries, keys and values side by side, as
// [batches, tokens, columns] of floats. It reads all attributes, and yields the second output.
Result AttendToProjection(NodeLowering& node, OperandId projected, const AttentionInputs& at);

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
