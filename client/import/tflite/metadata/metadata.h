// What a .tflite file's TFLITE_METADATA buffer says of a graph's inputs and outputs.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace nnhal::tflite {

// The model wants (x - mean) / deviation. Both are finite, and the deviation is not 0.
struct Normalization {
  float mean = 0;
  float deviation = 1;
};

struct InputMetadata {
  std::vector<Normalization> normalization;  // None, one, or one for each channel.
};

struct OutputMetadata {
  std::string label_file;           // In the file's zip archive. Empty if there is none.
  bool labels_name_values = false;  // The values are classes. If not, they are the classes' scores.
};

// Each list is empty, or as long as the graph's.
struct GraphMetadata {
  std::vector<InputMetadata> inputs;
  std::vector<OutputMetadata> outputs;
};

// For the graph that `signature` selects. Empty if the file has no metadata, or is no .tflite file.
absl::StatusOr<GraphMetadata> ReadMetadata(std::span<const std::byte> file,
                                           std::string_view signature);

}  // namespace nnhal::tflite
