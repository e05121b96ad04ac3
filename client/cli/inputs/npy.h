// NumPy's .npy format.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "hal/model/element_type.h"
#include "hal/model/shape.h"

namespace nnhal::cli {

// Little-endian and in row-major order, however the file had it.
struct NpyArray {
  ElementType type = ElementType::kFloat32;
  Dimensions shape;  // Empty for a scalar.
  std::vector<std::byte> bytes;
  bool is_complex = false;  // In the file. Here the parts lie along a last axis of size 2.
};

// Reads every version of the format.
absl::StatusOr<NpyArray> DecodeNpy(std::string_view file);

// The array's type is one that NumpyType gives.
std::string EncodeNpy(const NpyArray& array);

// The type that a .npy file has for an operand's elements. That is float32 for bfloat16, which
// NumPy lacks, and uint8 for the bytes of a vendor's type.
ElementType NumpyType(OperandType type);

}  // namespace nnhal::cli
