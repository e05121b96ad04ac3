// ONNX Runtime frees a part's weights once it is compiled, and yet a daemon that has been replaced
// needs them again. Most are also in the model's file, so only the others are kept.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "client/import/common/pinned_file.h"
#include "client/import/common/sibling_files.h"
#include "client/import/onnx/source.h"

namespace nnhal::provider {

// An .onnx file and its external data, which stay open.
struct WeightFile {
  // All its tensors, in an order that is the same each time. They own their bytes.
  absl::StatusOr<std::vector<onnx::Tensor>> ReadTensors() const;

  std::shared_ptr<const PinnedFile> pinned;
  std::shared_ptr<SiblingFiles> siblings;
};

// Finds tensors in a file by their bytes, since ONNX Runtime renames and merges them. It reads the
// file when it is first asked, and then holds all of it.
class WeightFinder {
 public:
  // Nothing is found unless `path` is that of a regular .onnx file.
  explicit WeightFinder(std::string path) : path_(std::move(path)) {}

  const WeightFile& file() const { return file_; }

  // Its place in WeightFile::ReadTensors.
  std::optional<size_t> Find(const onnx::Tensor& tensor);

 private:
  absl::Status Read();

  const std::string path_;
  bool has_read_ = false;
  WeightFile file_;
  std::vector<onnx::Tensor> tensors_;
  std::unordered_multimap<size_t, size_t> by_fingerprint_;
};

// Copies the bytes of each tensor that borrows them.
onnx::Source WithOwnBytes(onnx::Source source);

// A source that borrows nothing. Safe to use from many threads at once.
class StoredSource {
 public:
  StoredSource(onnx::Source source, WeightFinder& finder);

  // The source as it was. It fails if the file has been rewritten.
  absl::StatusOr<onnx::Source> Restore() const;

 private:
  onnx::Source source_;
  std::vector<std::optional<size_t>> places_;  // In the file, for each of its tensors.
  std::optional<WeightFile> file_;             // If any is there.
};

}  // namespace nnhal::provider
