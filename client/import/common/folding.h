// Evaluates the operations that models compute shapes and indices with, on small constants.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "hal/operations/resolver.h"

namespace nnhal::tflite {

struct FoldingInput {
  Dimensions shape;
  std::vector<double> values;  // At least one.
};

// The elements of the operation's only result. `inputs` are its tensors, parameters among them.
// Nothing if the operation is not one of those, or must fail when it runs.
std::optional<std::vector<double>> Fold(OperationType type, std::span<const FoldingInput> inputs,
                                        const Resolution& resolution, OperandType result_type);

}  // namespace nnhal::tflite
