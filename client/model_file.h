// Models from files: .tflite, .onnx, or an nnhal.v1.Model message as binary, text or JSON. The
// contents decide which, not the name. An error is one line that names the file and the cause.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "client/loaded_model.h"

namespace nnhal {

// It is Unimplemented for a sound model with operators that cannot be imported, and NotFound if the
// signature is not there.
//
// What is compiled from the result holds neither its weights nor its graph, so drop the result once
// it is compiled. The file stays open, and is read again if a daemon has been replaced or the CPU
// must take over. It may be renamed, replaced or deleted meanwhile, but that fails if it has been
// rewritten in place.
absl::StatusOr<LoadedModel> LoadModel(const std::string& path);
absl::StatusOr<LoadedModel> LoadModel(const std::string& path, const ImportOptions& options);

// A file that has been read and parsed once, for a caller that wants more than one model of it. It
// holds the contents, and copies share them. Safe to use from many threads at once.
class ModelFile {
 public:
  static absl::StatusOr<ModelFile> Open(const std::string& path);

  // The models of the result keep a copy of `contents`, in place of a file to read again.
  static absl::StatusOr<ModelFile> FromBytes(std::span<const std::byte> contents);

  std::span<const std::byte> contents() const;

  // The keys of its signatures, in its own order. Many files have none.
  const std::vector<std::string>& signatures() const;

  // The key that ImportOptions::signature stands for, or NotFound. It is empty if there are none.
  absl::StatusOr<std::string> FindSignature(std::string_view key) const;

  // The names that a signature's inputs answer to, tensors' names included. Nothing is imported.
  std::vector<std::string> InputsOf(std::string_view key) const;

  // The names of the inputs that have a default value, as an ONNX file's may.
  std::vector<std::string> OptionalInputs() const;

  // As LoadModel.
  absl::StatusOr<LoadedModel> Load(const ImportOptions& options = {}) const;

  // Gives this file again, and holds no contents that it can read anew.
  std::function<absl::StatusOr<ModelFile>()> Reopener() const;

 private:
  struct Parsed;
  explicit ModelFile(std::shared_ptr<const Parsed> parsed) : parsed_(std::move(parsed)) {}

  std::shared_ptr<const Parsed> parsed_;
};

// Returns the process's free heap to the system. Importing leaves some, once its result is dropped.
void TrimHeap();

}  // namespace nnhal
