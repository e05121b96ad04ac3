// Turns the files that a user names into a model's inputs.
#pragma once

#include <random>
#include <span>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "client/array.h"
#include "client/cli/inputs/npy.h"
#include "client/loaded_model.h"

namespace nnhal::cli {

// The real numbers that a model wants for black and for full intensity.
struct PixelRange {
  double black = 0;
  double white = 1;

  bool operator==(const PixelRange&) const = default;
};

// Whether `input` holds integers, and `range` tells no more than their default: they have no scale
// to apply it with, or it would change them by no more than rounding does.
bool IsDefaultOfIntegers(PixelRange range, const OperandInfo& input);

struct LoadedInput {
  Array array;
  bool is_picture = false;
};

// From a .npy file or a picture. Where the input's shape may vary, an array decides it, and a
// picture is scaled to the default size, if there is one. An error does not name the file.
absl::StatusOr<LoadedInput> LoadInput(const std::string& path, const DeclaredInput& input,
                                      std::span<const PixelRange> ranges);

// Random values for an input whose shape is known.
absl::StatusOr<Array> SeededInput(const OperandInfo& input, std::mt19937& generator);

// `array` has the input's type, or NumPy's default float64 or int64 with values that fit. It has
// the input's shape, with or without the batch axis. A quantized input takes stored integers.
absl::StatusOr<Array> InputFromArray(NpyArray array, const OperandInfo& input);

// There is one range, or one for each channel. Without any, a float input gets 0 to 1. An 8-bit
// input then gets the pixels spread over all that it can store, since converters fit its
// quantization to the range that the model expects.
absl::StatusOr<Array> InputFromPicture(std::string_view file, const OperandInfo& input,
                                       std::span<const PixelRange> ranges);

}  // namespace nnhal::cli
