// Evaluates the operations that models compute shapes and indices with, on small constants.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "hal/operations/resolver.h"

namespace nnhal::importer {

constexpr bool IsFoldable(OperandType type) {
  return type == spec::kI32 || type == spec::kI64 || type == spec::kF32 ||
         type == spec::kTensorFloat64 || type == spec::kB8;
}

struct FoldingInput {
  ElementType type;
  Dimensions shape;
  std::span<const std::byte> bytes;
};

// The elements of the operation's only result. `inputs` are its tensors, parameters among them, and
// all types are foldable. Nothing if the operation is not one of those, or if a value would
// overflow, lose digits or fail the run: all that is left to the device.
std::optional<std::vector<std::byte>> Fold(OperationType type, std::span<const FoldingInput> inputs,
                                           const Resolution& resolution, ElementType result_type);

// The same for a function of two integers. A comparison gives 0 or 1.
std::optional<int64_t> FoldIntegers(OperationType type, int64_t a, int64_t b);

}  // namespace nnhal::importer
