// A .tflite file's metadata, the zip archive at its end, and the labels in that.
#include <zlib.h>

#include <cmath>

#include "client/cli/labels/labels.h"
#include "client/import/tflite/metadata/metadata.h"
#include "client/import/tflite/metadata/metadata_generated.h"
#include "client/import/tflite/metadata/zip_archive.h"
#include "tests/fuzz/target.h"

namespace nnhal::fuzz {
namespace {

namespace stored = tflite::metadata_schema;
using flatbuffers::FieldIndexToOffset;
using flatbuffers::FlatBufferBuilder;

constexpr int64_t kLimit = 1 << 20;

std::vector<uint8_t> MetadataBuffer() {
  FlatBufferBuilder builder;
  const std::vector<float> means = {1, 2, 3};
  const std::vector<float> deviations = {4};
  const std::vector steps = {
      stored::CreateStep(builder, stored::StepOptions::Normalization,
                         stored::CreateNormalizationDirect(builder, &means, &deviations).Union())};
  const std::vector files = {
      stored::CreatePackedFileDirect(builder, "l", stored::FileRole::AxisLabels)};
  const std::vector tensors = {stored::CreateTensorDirect(builder, &steps, &files)};
  const std::vector graphs = {stored::CreateSubgraphDirect(builder, &tensors, &tensors)};
  stored::FinishMetadataBuffer(builder, stored::CreateMetadataDirect(builder, &graphs));
  return {builder.GetBufferPointer(), builder.GetBufferPointer() + builder.GetSize()};
}

// A graph whose one tensor is its input and its output. Neither of our schemas has all the fields
// that this takes, so they go by their positions.
std::string ModelFile() {
  FlatBufferBuilder builder;
  const std::vector<uint8_t> metadata = MetadataBuffer();
  const auto buffers = builder.CreateVector(
      std::vector{stored::CreateBuffer(builder), stored::CreateBufferDirect(builder, &metadata)});
  const auto named = builder.CreateVector(
      std::vector{stored::CreateNamedBufferDirect(builder, "TFLITE_METADATA", 1)});
  const auto tensors = builder.CreateVector(std::vector{stored::CreateUnread(builder)});
  const auto indexes = builder.CreateVector(std::vector{0});
  const auto graph = builder.StartTable();
  builder.AddOffset(FieldIndexToOffset(0), tensors);
  builder.AddOffset(FieldIndexToOffset(1), indexes);
  builder.AddOffset(FieldIndexToOffset(2), indexes);
  const flatbuffers::Offset<stored::Unread> only_graph(builder.EndTable(graph));
  const auto graphs = builder.CreateVector(&only_graph, 1);
  const auto model = builder.StartTable();
  builder.AddElement<uint32_t>(FieldIndexToOffset(0), 3, 0);
  builder.AddOffset(FieldIndexToOffset(2), graphs);
  builder.AddOffset(stored::ModelFile::VT_BUFFERS, buffers);
  builder.AddOffset(stored::ModelFile::VT_NAMED_BUFFERS, named);
  builder.Finish(flatbuffers::Offset<stored::ModelFile>(builder.EndTable(model)), "TFL3");
  return {reinterpret_cast<const char*>(builder.GetBufferPointer()), builder.GetSize()};
}

std::string Number(uint32_t value, int size = 4) {
  std::string bytes;
  for (int i = 0; i < size; ++i) bytes += static_cast<char>(value >> 8 * i);
  return bytes;
}

std::string ArchiveOf(const std::string& text, bool deflates) {
  const auto* bytes = reinterpret_cast<const Bytef*>(text.data());
  std::string packed = text;
  if (deflates) {
    uLongf size = compressBound(text.size());
    packed.resize(size);
    compress(reinterpret_cast<Bytef*>(packed.data()), &size, bytes, text.size());
    packed = packed.substr(2, size - 6);  // Without zlib's own header and checksum.
  }
  const std::string fields = Number(20) + Number(deflates ? 8 : 0, 2) + Number(0) +
                             Number(crc32_z(0, bytes, text.size())) + Number(packed.size()) +
                             Number(text.size()) + Number(1);
  const std::string file = "PK\3\4" + fields + "l" + packed;
  const std::string entry = "PK\1\2" + Number(20, 2) + fields + std::string(14, '\0') + "l";
  return file + entry + "PK\5\6" + Number(0) + Number(1, 2) + Number(1, 2) + Number(entry.size()) +
         Number(file.size()) + Number(text.size(), 2) + text;
}

std::vector<std::string> MetadataSeeds() {
  return {ModelFile() + ArchiveOf("1 cat\n2 dog\n", /*deflates=*/false),
          ModelFile() + ArchiveOf("id,name\n0,cat\n1,\"cat, \"\"wild\"\"\"\n", /*deflates=*/true)};
}

void ReadLabels(std::string_view text) {
  const absl::StatusOr<cli::Labels> labels = cli::Labels::Parse(text);
  if (!labels.ok()) return;
  for (const int64_t classes : {labels->count() - 1, labels->count(), labels->count() + 1}) {
    const auto names = labels->For(classes);
    Require(!names || std::ssize(*names) == classes, "there is not a name for each class");
  }
}

bool RunMetadata(std::string_view input) {
  // The archive's checksum keeps most mutants from the labels, so a seed's comment has them too.
  ReadLabels(input.substr(input.rfind('\0') + 1));
  // A copy that is aligned, and ends where a sanitizer is watching.
  const auto bytes = std::as_bytes(std::span(input));
  const std::vector<std::byte> file(bytes.begin(), bytes.end());
  auto archive = tflite::ZipArchive::AtEndOf(file, kLimit);
  const auto metadata = tflite::ReadMetadata(file, "");
  if (!metadata.ok() || !archive.ok()) return false;
  for (const tflite::InputMetadata& described : metadata->inputs) {
    for (const auto& [mean, deviation] : described.normalization) {
      Require(std::isfinite((255.0 - mean) / deviation), "a pixel's value is not finite");
    }
  }
  int64_t extracted = 0;
  for (const tflite::OutputMetadata& output : metadata->outputs) {
    const absl::StatusOr<std::string> text = archive->Extract(output.label_file);
    if (!text.ok()) return false;
    extracted += std::ssize(*text);
    Require(extracted <= kLimit, "an archive expands past its limit");
    ReadLabels(*text);
  }
  return extracted > 0;
}

}  // namespace

Target MetadataTarget() { return {"metadata", MetadataSeeds, nullptr, RunMetadata}; }

}  // namespace nnhal::fuzz
