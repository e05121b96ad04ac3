#include "client/import/tflite/metadata/metadata.h"

#include <algorithm>
#include <cmath>

#include "client/import/common/files.h"
#include "client/import/tflite/metadata/metadata_generated.h"
#include "client/import/tflite/reader.h"
#include "client/import/tflite/signatures.h"
#include "hal/base/byte_size.h"
#include "hal/base/status.h"
#include "hal/limits.h"

namespace nnhal::tflite {
namespace {

namespace stored = metadata_schema;

constexpr int kMaxTableDepth = 8;

template <typename T>
uint32_t SizeOf(const flatbuffers::Vector<T>* list) {
  return list != nullptr ? list->size() : 0;
}

// Empty if the file has none.
absl::StatusOr<std::span<const uint8_t>> FindBuffer(std::span<const uint8_t> file) {
  constexpr std::string_view kName = "TFLITE_METADATA";
  const size_t size = std::min<size_t>(file.size(), FLATBUFFERS_MAX_BUFFER_SIZE - 1);
  flatbuffers::Verifier verifier(file.data(), size, kMaxTableDepth, kMaxOperands);
  if (!verifier.VerifyBuffer<stored::ModelFile>(nullptr)) {
    return InvalidArgument("the file's list of metadata is damaged");
  }
  const auto& model = *flatbuffers::GetRoot<stored::ModelFile>(file.data());
  for (uint32_t i = 0; i < SizeOf(model.named_buffers()); ++i) {
    const stored::NamedBuffer& named = *model.named_buffers()->Get(i);
    if (named.name() == nullptr || named.name()->string_view() != kName) continue;
    if (named.buffer() >= SizeOf(model.buffers())) {
      return InvalidArgument("there is no buffer ", named.buffer(), " among ",
                             SizeOf(model.buffers()));
    }
    const stored::Buffer& buffer = *model.buffers()->Get(named.buffer());
    if (buffer.offset() <= 1) {
      if (buffer.data() == nullptr) break;
      return std::span(buffer.data()->data(), buffer.data()->size());
    }
    if (buffer.offset() > file.size() || buffer.size() > file.size() - buffer.offset()) {
      return InvalidArgument("its buffer lies outside the file");
    }
    return file.subspan(buffer.offset(), buffer.size());
  }
  return std::span<const uint8_t>();
}

// Copies a verified subgraph into plain data.
class Reader {
 public:
  absl::StatusOr<GraphMetadata> Read(const stored::Subgraph& graph) {
    GraphMetadata metadata;
    for (uint32_t i = 0; i < SizeOf(graph.inputs()); ++i) {
      NNHAL_ASSIGN_OR_RETURN(metadata.inputs.emplace_back(), ReadInput(*graph.inputs()->Get(i)),
                             "input ", i);
    }
    for (uint32_t i = 0; i < SizeOf(graph.outputs()); ++i) {
      NNHAL_ASSIGN_OR_RETURN(metadata.outputs.emplace_back(), ReadOutput(*graph.outputs()->Get(i)),
                             "output ", i);
    }
    return metadata;
  }

 private:
  // Any number of tables may point at one list or name.
  absl::Status Charge(int64_t bytes) {
    copied_ += bytes;
    if (copied_ <= kMaxMetadataBytes) return absl::OkStatus();
    return OverLimit("it expands past the limit of ", SizeText(kMaxMetadataBytes));
  }

  absl::StatusOr<InputMetadata> ReadInput(const stored::Tensor& tensor) {
    InputMetadata input;
    for (uint32_t i = 0; i < SizeOf(tensor.steps()); ++i) {
      const stored::Normalization* step = tensor.steps()->Get(i)->options_as_Normalization();
      if (step == nullptr) continue;
      if (!input.normalization.empty()) return InvalidArgument("it is normalized twice");
      NNHAL_ASSIGN_OR_RETURN(input.normalization, ReadNormalization(*step));
    }
    return input;
  }

  absl::StatusOr<std::vector<Normalization>> ReadNormalization(const stored::Normalization& step) {
    const uint32_t means = SizeOf(step.means());
    const uint32_t deviations = SizeOf(step.deviations());
    const auto [fewer, channels] = std::minmax(means, deviations);
    if (fewer == 0 || (fewer != 1 && fewer != channels)) {
      return InvalidArgument("its normalization has ", Counted(means, "mean"), " and ",
                             Counted(deviations, "deviation"));
    }
    NNHAL_RETURN_IF_ERROR(Charge(channels * sizeof(Normalization)));
    std::vector<Normalization> normalization;
    for (uint32_t i = 0; i < channels; ++i) {
      const float mean = step.means()->Get(i % means);
      const float deviation = step.deviations()->Get(i % deviations);
      if (!std::isfinite(mean) || !std::isnormal(deviation)) {
        return InvalidArgument("its normalization has the mean ", mean, " and the deviation ",
                               deviation);
      }
      normalization.push_back({mean, deviation});
    }
    return normalization;
  }

  // Further files of labels are translations of the first.
  absl::StatusOr<OutputMetadata> ReadOutput(const stored::Tensor& tensor) {
    for (uint32_t i = 0; i < SizeOf(tensor.files()); ++i) {
      const stored::PackedFile& file = *tensor.files()->Get(i);
      const bool names_values = file.role() == stored::FileRole::ValueLabels;
      if (file.name() == nullptr || !(names_values || file.role() == stored::FileRole::AxisLabels))
        continue;
      NNHAL_RETURN_IF_ERROR(Charge(file.name()->size()));
      return OutputMetadata{file.name()->str(), names_values};
    }
    return OutputMetadata();
  }

  int64_t copied_ = 0;
};

absl::Status CheckCount(std::string_view noun, size_t described, size_t actual) {
  if (described == 0 || described == actual) return absl::OkStatus();
  return InvalidArgument("it describes ", Counted(described, noun), ", but the model has ", actual);
}

}  // namespace

absl::StatusOr<GraphMetadata> ReadMetadata(std::span<const std::byte> file,
                                           std::string_view signature) {
  if (IdentifyFile({reinterpret_cast<const char*>(file.data()), file.size()}) !=
      FileFormat::kTflite) {
    return GraphMetadata();
  }
  NNHAL_ASSIGN_OR_RETURN(const auto buffer,
                         FindBuffer({reinterpret_cast<const uint8_t*>(file.data()), file.size()}));
  if (buffer.empty()) return GraphMetadata();
  if (std::ssize(buffer) > kMaxMetadataBytes) {
    return OverLimit("it is above the limit of ", SizeText(kMaxMetadataBytes));
  }
  const std::vector<uint8_t> aligned(buffer.begin(), buffer.end());
  flatbuffers::Verifier verifier(aligned.data(), aligned.size(), kMaxTableDepth, aligned.size());
  if (!stored::VerifyMetadataBuffer(verifier)) {
    return InvalidArgument("it is damaged, or not of the version ", stored::MetadataIdentifier());
  }
  const auto* graphs = stored::GetMetadata(aligned.data())->subgraphs();
  NNHAL_ASSIGN_OR_RETURN(const SourceFile source, ReadSource(file));
  NNHAL_ASSIGN_OR_RETURN(const EntryPoint entry, FindEntryPoint(source, signature));
  const size_t main = entry.graph;
  if (main >= SizeOf(graphs)) return GraphMetadata();
  NNHAL_ASSIGN_OR_RETURN(GraphMetadata metadata, Reader().Read(*graphs->Get(main)));
  NNHAL_RETURN_IF_ERROR(
      CheckCount("input", metadata.inputs.size(), source.graphs[main].inputs.size()));
  NNHAL_RETURN_IF_ERROR(
      CheckCount("output", metadata.outputs.size(), source.graphs[main].outputs.size()));
  return metadata;
}

}  // namespace nnhal::tflite
