// Reads an .onnx file and its external data.
#pragma once

#include <memory>

#include "absl/status/statusor.h"
#include "client/import/common/sibling_files.h"
#include "client/import/onnx/source.h"
#include "hal/base/memory.h"

namespace nnhal::onnx {

struct SourceFile {
  Source source;

  // The file itself, from which `source` borrows, and whichever file holds most of the weights.
  std::shared_ptr<const Memory> contents;
  std::shared_ptr<const Memory> weights;
};

absl::StatusOr<SourceFile> ReadSource(const std::shared_ptr<const Memory>& contents,
                                      SiblingFiles& siblings);

}  // namespace nnhal::onnx
