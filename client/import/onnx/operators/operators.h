// The table of the operators that can be imported. Each family has a folder, and each file in it
// lists its rules at its end.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "client/import/onnx/node_lowering.h"

namespace nnhal::onnx {

// Of the standard's domain. A newer one may have changed the meaning of any operator.
inline constexpr int kNewestOpset = 29;

// A node's first output. It is no operand if that has been yielded instead.
using Result = absl::StatusOr<OperandId>;

// One operator, in all its versions.
struct OperatorRule {
  bool Takes(std::string_view attribute) const;

  std::string_view name;  // As OperatorName gives it.
  Result (*lower)(NodeLowering&);
  size_t required_inputs = 1;
  size_t optional_inputs = 0;

  // Those that the lowering honours, or that cannot affect a result, with spaces between them. A
  // node with any other is declined.
  std::string_view attributes;
};
inline constexpr size_t kAnyNumber = INT32_MAX;

// Null if there is none.
const OperatorRule* FindRule(const Node& node);

// Sorted by name.
std::vector<const OperatorRule*> AllRules();

using Rules = std::vector<OperatorRule>;
Rules MathOperators();       // Element by element, along axes, and products.
Rules ShapeOperators();      // They make, move and pick elements.
Rules ImageOperators();      // Windows, resampling and boxes.
Rules AttentionOperators();  // With the norms and the rest of a transformer's layer.
Rules QuantizedOperators();
Rules ControlOperators();  // Those that have graphs, and the recurrent layers.

// For a family whose files each have a list.
Rules Join(std::initializer_list<std::span<const OperatorRule>> lists);

}  // namespace nnhal::onnx
