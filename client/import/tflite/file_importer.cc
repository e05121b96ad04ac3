#include "client/import/tflite/file_importer.h"

#include <utility>

#include "client/import/tflite/lowering.h"
#include "client/import/tflite/reader.h"
#include "client/import/tflite/signatures.h"
#include "client/import/tflite/tensors.h"

namespace nnhal::tflite {
namespace {

class FileImporter final : public importer::Importer {
 public:
  FileImporter(std::shared_ptr<const Memory> file, SourceFile source)
      : file_(std::move(file)), source_(std::move(source)) {}

  std::vector<std::string> Signatures() const override { return SignatureKeys(source_); }

  std::vector<std::string> InputsOf(std::string_view signature) const override {
    const absl::StatusOr<EntryPoint> entry = FindEntryPoint(source_, signature);
    if (!entry.ok()) return {};
    const SourceGraph& graph = source_.graphs[entry->graph];
    std::vector<std::string> names;
    for (auto& [name, tensor] : tflite::InputsOf(graph, *entry)) {
      names.push_back(std::move(name));
      // An input answers to the name of its tensor too.
      if (tensor >= 0 && tensor < std::ssize(graph.tensors)) {
        names.push_back(ShortName(graph.tensors[tensor]));
      }
    }
    return names;
  }

  absl::StatusOr<LoadedModel> Import(const ImportOptions& options) const override {
    NNHAL_ASSIGN_OR_RETURN(const EntryPoint entry, FindEntryPoint(source_, options.signature));
    return LowerModel(source_.graphs, options, file_, entry);
  }

 private:
  const std::shared_ptr<const Memory> file_;
  const SourceFile source_;  // It borrows from the file.
};

}  // namespace

absl::StatusOr<std::unique_ptr<importer::Importer>> MakeImporter(
    std::shared_ptr<const Memory> file) {
  NNHAL_ASSIGN_OR_RETURN(SourceFile source, ReadSource(std::span(file->data(), file->size())));
  return std::make_unique<FileImporter>(std::move(file), std::move(source));
}

}  // namespace nnhal::tflite
