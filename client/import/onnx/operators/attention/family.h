// What the files of this family share.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "client/import/onnx/operators/operators.h"

namespace nnhal::onnx {

std::span<const OperatorRule> FeedForwardRules();
std::span<const OperatorRule> GroupQueryAttentionRules();
std::span<const OperatorRule> MicrosoftAttentionRules();
std::span<const OperatorRule> NormRules();
std::span<const OperatorRule> RecurrenceRules();
std::span<const OperatorRule> RotaryRules();
std::span<const OperatorRule> StandardAttentionRules();

// Declines any other value of an integer attribute.
absl::Status ExpectDefault(NodeLowering& node, std::string_view attribute, int64_t value);

inline std::optional<OperandId> OptionalInput(NodeLowering& node, size_t i) {
  return node.HasInput(i) ? std::optional(node.Input(i)) : std::nullopt;
}

// The one integer in an input, whose shape may be open.
inline Size InputLength(NodeLowering& node, size_t i) {
  const Sizes sizes = node.Elements(node.Reshape(node.Input(i), {1}));
  return sizes.empty() ? 0 : sizes[0];
}

// `x` plus that input, if the node has it.
inline OperandId PlusInput(NodeLowering& node, OperandId x, size_t i) {
  return node.HasInput(i) ? node.Binary(OperationType::kAdd, x, node.Input(i)) : x;
}

// LAYER_NORM or RMS_NORM. The gains and biases broadcast to the input.
struct Norm {
  OperationType type;
  std::optional<OperandId> gains;
  std::optional<OperandId> biases;
  double epsilon = 0;
};

// Over all the axes from `axis` on, which is in range.
OperandId Normalize(Emitter& to, OperandId x, int axis, const Norm& norm);

}  // namespace nnhal::onnx
