#include "client/integrations/onnxruntime/stored_source.h"

#include <algorithm>
#include <cstring>
#include <filesystem>

#include "absl/functional/function_ref.h"
#include "absl/hash/hash.h"
#include "absl/strings/string_view.h"
#include "client/import/onnx/reader.h"
#include "client/transport/log.h"
#include "hal/base/status.h"

namespace nnhal::provider {
namespace {

using onnx::Tensor;

// A smaller tensor is not worth reading a file for.
constexpr size_t kLeastSoughtBytes = 1024;

// Subgraphs are shared, so each is replaced by a copy.
void EditTensors(onnx::Graph& graph, absl::FunctionRef<void(Tensor&)> edit) {
  for (Tensor& tensor : graph.initializers) edit(tensor);
  for (onnx::Node& node : graph.nodes) {
    for (auto& [name, value] : node.attributes) {
      if (auto* tensor = std::get_if<Tensor>(&value)) {
        edit(*tensor);
      } else if (auto* inner = std::get_if<std::shared_ptr<const onnx::Graph>>(&value)) {
        const auto copy = std::make_shared<onnx::Graph>(**inner);
        EditTensors(*copy, edit);
        *inner = copy;
      }
    }
  }
}

void OwnBytes(Tensor& tensor) {
  if (tensor.owner != nullptr) return;
  const auto copy =
      std::make_shared<const std::vector<std::byte>>(tensor.bytes.begin(), tensor.bytes.end());
  tensor.bytes = *copy;
  tensor.owner = copy;
}

// Of its size and its first bytes, which tells nearly all weights apart.
size_t FingerprintOf(const Tensor& tensor) {
  const absl::string_view start(reinterpret_cast<const char*>(tensor.bytes.data()),
                                std::min(tensor.bytes.size(), kLeastSoughtBytes));
  return absl::HashOf(tensor.bytes.size(), start);
}

}  // namespace

absl::StatusOr<std::vector<Tensor>> WeightFile::ReadTensors() const {
  NNHAL_ASSIGN_OR_RETURN(const std::shared_ptr<const Memory> contents, pinned->Read());
  NNHAL_ASSIGN_OR_RETURN(onnx::SourceFile file, onnx::ReadSource(contents, *siblings));
  std::vector<Tensor> tensors;
  const auto add = [&](Tensor& tensor) {
    if (tensor.owner == nullptr) tensor.owner = contents;
    tensors.push_back(std::move(tensor));
  };
  EditTensors(file.source.graph, add);
  for (auto& [name, function] : file.source.functions) EditTensors(function.body, add);
  return tensors;
}

absl::Status WeightFinder::Read() {
  std::error_code error;
  const std::filesystem::path path = std::filesystem::absolute(path_, error);
  if (!std::filesystem::is_regular_file(path, error)) return Unsupported("it is in no file");
  NNHAL_ASSIGN_OR_RETURN(const PinnedFile::Opened opened, PinnedFile::Open(path));
  file_ = {opened.file, std::make_shared<SiblingFiles>(path.parent_path())};
  NNHAL_ASSIGN_OR_RETURN(tensors_, file_.ReadTensors());
  for (size_t i = 0; i < tensors_.size(); ++i)
    by_fingerprint_.emplace(FingerprintOf(tensors_[i]), i);
  return absl::OkStatus();
}

std::optional<size_t> WeightFinder::Find(const Tensor& tensor) {
  if (tensor.bytes.size() < kLeastSoughtBytes) return std::nullopt;
  if (!std::exchange(has_read_, true)) {
    const absl::Status status = Read();
    if (!status.ok()) LogIfAsked("the model's weights stay in this process: ", status.message());
  }
  const auto [first, end] = by_fingerprint_.equal_range(FingerprintOf(tensor));
  const auto found = std::find_if(first, end, [&](const auto& entry) {
    const std::span<const std::byte> bytes = tensors_[entry.second].bytes;
    return bytes.size() == tensor.bytes.size() &&
           std::memcmp(bytes.data(), tensor.bytes.data(), bytes.size()) == 0;
  });
  return found != end ? std::optional(found->second) : std::nullopt;
}

onnx::Source WithOwnBytes(onnx::Source source) {
  EditTensors(source.graph, OwnBytes);
  return source;
}

StoredSource::StoredSource(onnx::Source source, WeightFinder& finder) : source_(std::move(source)) {
  EditTensors(source_.graph, [&](Tensor& tensor) {
    if (places_.emplace_back(finder.Find(tensor))) {
      file_ = finder.file();
      tensor.bytes = {};
      tensor.owner = nullptr;
    } else {
      OwnBytes(tensor);
    }
  });
}

absl::StatusOr<onnx::Source> StoredSource::Restore() const {
  if (!file_) return source_;
  NNHAL_ASSIGN_OR_RETURN(const std::vector<Tensor> tensors, file_->ReadTensors(), "model ",
                         Quoted(file_->pinned->name()));
  onnx::Source source = source_;
  auto next = places_.begin();
  EditTensors(source.graph, [&](Tensor& tensor) {
    if (const std::optional<size_t> place = *next++) {
      tensor.bytes = tensors[*place].bytes;
      tensor.owner = tensors[*place].owner;
    }
  });
  return source;
}

}  // namespace nnhal::provider
