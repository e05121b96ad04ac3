// Finds the elements of a tensor, in whichever of its many forms a file stores them.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "client/import/common/sibling_files.h"
#include "client/import/onnx/parser.h"
#include "client/import/onnx/source.h"
#include "hal/limits.h"

namespace nnhal::onnx {

// A tensor of a type that is not supported gets no bytes, and is refused only if a node reads it.
class TensorReader {
 public:
  // Both outlive it.
  TensorReader(const RawData& raw, SiblingFiles& siblings) : raw_(raw), siblings_(siblings) {}

  absl::StatusOr<Tensor> Read(const nnhal_onnx::TensorProto& message);
  absl::StatusOr<Tensor> Read(const nnhal_onnx::SparseTensorProto& message);

  // Null if no data was external.
  std::shared_ptr<const Memory> LargestExternalFile() const;

 private:
  absl::Status ReadExternal(const nnhal_onnx::TensorProto& message, int64_t size, Tensor& tensor);

  const RawData& raw_;
  SiblingFiles& siblings_;
  std::map<std::string, std::shared_ptr<const Memory>> files_;
  std::set<std::pair<const std::byte*, uint64_t>> ranges_;  // Of those files, with their lengths.
  int64_t external_bytes_left_ = kMaxImportedBytes;
  int64_t dense_bytes_left_ = kMaxImportedBytes;
};

}  // namespace nnhal::onnx
