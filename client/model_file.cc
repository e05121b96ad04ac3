#include "client/model_file.h"

#include <malloc.h>

#include <algorithm>
#include <filesystem>

#include "client/import/common/files.h"
#include "client/import/common/importer.h"
#include "client/import/common/pinned_file.h"
#include "client/import/common/sibling_files.h"
#include "client/import/onnx/file_importer.h"
#include "client/import/tflite/file_importer.h"
#include "client/message_importer.h"
#include "hal/base/byte_size.h"
#include "hal/base/checkpoint.h"
#include "hal/base/patience.h"
#include "hal/base/status.h"
#include "hal/validation/model_origin.h"

namespace nnhal {
namespace {

using importer::Importer;

// Gives `work` up when the thread's deadline has passed, or on Ctrl-C.
template <typename Work>
auto Patiently(const Work& work) {
  return Supervise([] { return Patience::Check(); }, work);
}

absl::StatusOr<std::unique_ptr<Importer>> ImporterFor(const std::shared_ptr<const Memory>& file,
                                                      SiblingFiles& siblings) {
  const std::string_view bytes(reinterpret_cast<const char*>(file->data()), file->size());
  const FileFormat format = IdentifyFile(bytes);
  if (format == FileFormat::kTflite) return tflite::MakeImporter(file);
  if (format == FileFormat::kOnnx) return onnx::MakeImporter(file, siblings);
  // Nothing in its first bytes marks a message.
  if (format == FileFormat::kUnknown) return MakeMessageImporter(bytes);
  return WrongFormat("a .tflite or .onnx model, or an nnhal.v1.Model message", format);
}

absl::StatusOr<ValidatedModel> WithPrecision(const ValidatedModel& model, Precision precision) {
  if (precision == Precision::kExact) return model;
  Model relaxed = *model;  // The weights' pools are shared.
  relaxed.relax_float32_to_float16 = true;
  return ValidateModel(std::move(relaxed));
}

std::vector<std::string> NamesOf(const std::vector<SourceOperand>& operands) {
  std::vector<std::string> names(operands.size());
  std::ranges::transform(operands, names.begin(), &SourceOperand::name);
  return names;
}

}  // namespace

struct ModelFile::Parsed {
  static absl::StatusOr<ModelFile> From(absl::StatusOr<PinnedFile::Opened> opened,
                                        const std::shared_ptr<SiblingFiles>& siblings,
                                        const std::string& label) {
    if (!opened.ok()) return WithContext(opened.status(), label);
    NNHAL_ASSIGN_OR_RETURN(std::unique_ptr<Importer> importer,
                           Patiently([&] { return ImporterFor(opened->contents, *siblings); }),
                           label);
    std::vector<std::string> signatures = importer->Signatures();
    return ModelFile(std::make_shared<const Parsed>(
        Parsed{label, *std::move(opened), siblings, std::move(importer), std::move(signatures)}));
  }

  std::string label;  // For errors.
  PinnedFile::Opened opened;
  std::shared_ptr<SiblingFiles> siblings;
  std::unique_ptr<const Importer> importer;
  std::vector<std::string> signatures;
};

absl::StatusOr<ModelFile> ModelFile::Open(const std::string& path) {
  std::error_code no_folder;
  const std::filesystem::path folder = std::filesystem::absolute(path, no_folder).parent_path();
  return Parsed::From(Patiently([&] { return PinnedFile::Open(path); }),
                      std::make_shared<SiblingFiles>(folder), "model " + Quoted(path));
}

absl::StatusOr<ModelFile> ModelFile::FromBytes(std::span<const std::byte> contents) {
  return Parsed::From(PinnedFile::Hold(contents), std::make_shared<SiblingFiles>(),
                      Text("the model in memory (", SizeText(std::ssize(contents)), ")"));
}

std::span<const std::byte> ModelFile::contents() const {
  const Memory& contents = *parsed_->opened.contents;
  return {contents.data(), static_cast<size_t>(contents.size())};
}

const std::vector<std::string>& ModelFile::signatures() const { return parsed_->signatures; }

absl::StatusOr<std::string> ModelFile::FindSignature(std::string_view key) const {
  NNHAL_ASSIGN_OR_RETURN(const size_t index, importer::FindSignature(signatures(), key),
                         parsed_->label);
  return signatures().empty() ? "" : signatures()[index];
}

std::vector<std::string> ModelFile::InputsOf(std::string_view key) const {
  return parsed_->importer->InputsOf(key);
}

std::vector<std::string> ModelFile::OptionalInputs() const {
  return parsed_->importer->OptionalInputs();
}

std::function<absl::StatusOr<ModelFile>()> ModelFile::Reopener() const {
  return [file = parsed_->opened.file, siblings = parsed_->siblings,
          label = parsed_->label]() -> absl::StatusOr<ModelFile> {
    NNHAL_ASSIGN_OR_RETURN(std::shared_ptr<const Memory> contents,
                           Patiently([&] { return file->Read(); }), "model ", Quoted(file->name()));
    return Parsed::From(PinnedFile::Opened{file, std::move(contents)}, siblings, label);
  };
}

absl::StatusOr<LoadedModel> ModelFile::Load(const ImportOptions& options) const {
  ImportOptions own = options;
  NNHAL_ASSIGN_OR_RETURN(own.signature, FindSignature(options.signature));
  const std::vector<std::string> optional = OptionalInputs();
  for (const std::string& name : options.optional_inputs) {
    if (std::ranges::count(optional, name) > 0) continue;
    return InvalidArgument(parsed_->label, ": there is no optional input ", Quoted(name));
  }
  const bool is_one_of_many = signatures().size() > 1;
  NNHAL_ASSIGN_OR_RETURN(LoadedModel loaded,
                         Patiently([&] { return parsed_->importer->Import(own); }), parsed_->label,
                         is_one_of_many ? ": signature " + Quoted(own.signature) : "");
  NNHAL_ASSIGN_OR_RETURN(const ValidatedModel model, WithPrecision(loaded.model, own.precision));

  const auto import_again =
      [reopen = Reopener()](const ImportOptions& others) -> absl::StatusOr<LoadedModel> {
    NNHAL_ASSIGN_OR_RETURN(const ModelFile file, reopen());
    return file.Load(others);
  };
  const auto reload = [import_again, own]() -> absl::StatusOr<ValidatedModel> {
    NNHAL_ASSIGN_OR_RETURN(const LoadedModel again, import_again(own));
    return again.model;
  };
  std::string name = parsed_->opened.file->name();
  if (is_one_of_many) name += Text(" (", own.signature, ")");
  loaded.model =
      model.WithNames(NamesOf(loaded.inputs), NamesOf(loaded.outputs))
          .WithOrigin(std::make_shared<const ModelOrigin>(ModelOrigin{std::move(name), reload}));

  const auto may_vary = [](const SourceOperand& input) { return !input.signature.empty(); };
  if (!loaded.state.empty() || !optional.empty() || std::ranges::any_of(loaded.inputs, may_vary)) {
    loaded.reimport = [import_again, signature = own.signature,
                       precision = own.precision](ImportOptions others) {
      if (others.signature.empty()) others.signature = signature;
      if (precision == Precision::kReduced) others.precision = precision;
      return import_again(others);
    };
  }
  return loaded;
}

absl::StatusOr<LoadedModel> LoadModel(const std::string& path) { return LoadModel(path, {}); }

absl::StatusOr<LoadedModel> LoadModel(const std::string& path, const ImportOptions& options) {
  NNHAL_ASSIGN_OR_RETURN(const ModelFile file, ModelFile::Open(path));
  return file.Load(options);
}

void TrimHeap() { malloc_trim(0); }

}  // namespace nnhal
