// NumPy's .npy format.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "client/loaded_model.h"
#include "hal/model/shape.h"

namespace nnhal::cli {

// Little-endian and in row-major order, however the file had it.
struct NpyArray {
  ElementType type = ElementType::kFloat32;
  Dimensions shape;  // Empty for a scalar.
  std::vector<std::byte> bytes;
};

// Reads every version of the format.
absl::StatusOr<NpyArray> DecodeNpy(std::string_view file);
std::string EncodeNpy(const NpyArray& array);

// NumPy's name, such as float32.
std::string_view TypeName(ElementType type);

}  // namespace nnhal::cli
