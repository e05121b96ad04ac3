// What the command line takes from a .tflite file's metadata, where no flag says otherwise.
#pragma once

#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "client/cli/inputs/inputs.h"
#include "client/cli/labels/class_names.h"
#include "client/import/tflite/metadata/metadata.h"

namespace nnhal::cli {

// Metadata that is damaged, or does not suit the model, is left out with a warning, since the model
// runs without it.
class PackedMetadata {
 public:
  // Fails only if what is wanted would expand past a limit. Keeps nothing of `file`.
  static absl::StatusOr<PackedMetadata> Read(std::span<const std::byte> file,
                                             std::string_view signature, bool wants_labels);

  // For a picture in that input. None if it is to get the input's default.
  std::vector<PixelRange> PixelRangesOf(size_t index, const OperandInfo& input) const;
  void NotePixelRanges(size_t index, std::span<const PixelRange> ranges);

  ClassNames NameClasses(std::span<const Array> outputs, std::span<const SourceOperand> sources);

  // Lines for standard error, on what was used and what could not be.
  const std::string& notes() const { return notes_; }

 private:
  absl::Status ReadLabels(std::span<const std::byte> file);
  void Warn(std::string_view what, const absl::Status& cause);

  tflite::GraphMetadata graph_;
  std::map<std::string, Labels> labels_;  // By the name of their file.
  std::string notes_;
};

}  // namespace nnhal::cli
