// Parses an .onnx file without copying its weights.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "absl/status/status.h"
#include "onnx/onnx.pb.h"

namespace nnhal::onnx {

// The parts of a file that TensorProto::raw_data numbers.
using RawData = std::vector<std::span<const std::byte>>;

// A file that nests too deeply, or would take too much memory, is refused before it is parsed.
absl::Status Parse(std::span<const std::byte> file, nnhal_onnx::ModelProto& model, RawData& raw);

}  // namespace nnhal::onnx
