#include "client/import/onnx/file_importer.h"

#include <utility>

#include "client/import/onnx/lowering.h"
#include "client/import/onnx/reader.h"
#include "hal/base/status.h"

namespace nnhal::onnx {
namespace {

class FileImporter final : public importer::Importer {
 public:
  explicit FileImporter(SourceFile file) : file_(std::move(file)) {}

  std::vector<std::string> OptionalInputs() const override {
    return OptionalInputsOf(file_.source.graph);
  }

  absl::StatusOr<LoadedModel> Import(const ImportOptions& options) const override {
    return LowerModel(file_.source, options, file_.weights);
  }

 private:
  const SourceFile file_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<importer::Importer>> MakeImporter(
    const std::shared_ptr<const Memory>& file, SiblingFiles& siblings) {
  NNHAL_ASSIGN_OR_RETURN(SourceFile source, ReadSource(file, siblings));
  return std::make_unique<FileImporter>(std::move(source));
}

}  // namespace nnhal::onnx
