// Turns the files that a user names into a model's inputs.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/array.h"
#include "client/cli/npy.h"
#include "client/loaded_model.h"

namespace nnhal::cli {

// The real numbers that a model wants for black and for full intensity.
struct PixelRange {
  double black = 0;
  double white = 1;
};

// One .npy file or picture for each input. An error names the input, the file and the cause.
// Where the source lets an input's shape vary, the files decide it, and `model` is
// imported anew at their shapes. A picture is scaled to the default size, if there is one.
absl::StatusOr<std::vector<Array>> LoadInputs(LoadedModel& model,
                                              std::span<const std::string> paths,
                                              std::optional<PixelRange> range);

// The same random values on every call.
absl::StatusOr<std::vector<Array>> SeededInputs(const LoadedModel& model);

// `array` has the input's type, or NumPy's default float64 or int64 with values that fit. It has
// the input's shape, with or without the batch axis. A quantized input takes stored integers.
absl::StatusOr<Array> InputFromArray(NpyArray array, const OperandInfo& input);

// Without a range, a float input gets 0 to 1. An 8-bit input then gets the pixels spread over all
// that it can store, since converters fit its quantization to the range that the model expects.
absl::StatusOr<Array> InputFromPicture(std::string_view file, const OperandInfo& input,
                                       std::optional<PixelRange> range);

}  // namespace nnhal::cli
