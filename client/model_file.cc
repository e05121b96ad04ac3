#include "client/model_file.h"

#include <malloc.h>

#include <algorithm>
#include <memory>
#include <utility>

#include "client/import/common/files.h"
#include "client/import/common/pinned_file.h"
#include "client/import/tflite/lowering.h"
#include "client/import/tflite/reader.h"
#include "client/import/tflite/signatures.h"
#include "client/opened_model.h"
#include "client/sealed_pool.h"
#include "hal/validation/model_origin.h"
#include "proto/model_text.h"

namespace nnhal {
namespace {

absl::StatusOr<ValidatedModel> WithPrecision(const ValidatedModel& model, Precision precision) {
  if (precision == Precision::kExact) return model;
  Model relaxed = *model;  // The weights' pools are shared.
  relaxed.relax_float32_to_float16 = true;
  return ValidateModel(std::move(relaxed));
}

std::vector<SourceOperand> Nameless(const std::vector<InterfaceOperand>& operands) {
  std::vector<SourceOperand> described(operands.size());
  for (size_t i = 0; i < operands.size(); ++i) described[i].default_shape = operands[i].shape();
  return described;
}

absl::StatusOr<LoadedModel> LoadMessage(std::string_view contents, Precision precision) {
  absl::StatusOr<Model> message = ParseModelMessage(contents);
  if (const std::string cause(message.status().message()); cause.starts_with("not ")) {
    return InvalidArgument("not a .tflite file, and ", cause);
  }
  NNHAL_RETURN_IF_ERROR(message.status());
  for (std::shared_ptr<const Memory>& pool : message->pools) {
    NNHAL_ASSIGN_OR_RETURN(pool, CopyToSealedPool(std::span(pool->data(), pool->size())));
  }
  NNHAL_ASSIGN_OR_RETURN(ValidatedModel model, ValidateModel(*std::move(message)));
  NNHAL_ASSIGN_OR_RETURN(model, WithPrecision(model, precision));
  return LoadedModel{model, Nameless(model.interface()->inputs),
                     Nameless(model.interface()->outputs)};
}

absl::StatusOr<LoadedModel> LoadTflite(const std::shared_ptr<const Memory>& contents,
                                       const ImportOptions& options) {
  NNHAL_ASSIGN_OR_RETURN(const tflite::SourceFile source,
                         tflite::ReadSource(std::span(contents->data(), contents->size())));
  NNHAL_ASSIGN_OR_RETURN(const size_t main, tflite::FindMainGraph(source, options.signature));
  NNHAL_ASSIGN_OR_RETURN(LoadedModel loaded,
                         tflite::LowerModel(source.graphs, options, contents, main));
  NNHAL_ASSIGN_OR_RETURN(loaded.model, WithPrecision(loaded.model, options.precision));
  return loaded;
}

absl::StatusOr<LoadedModel> LoadAnyFormat(const std::shared_ptr<const Memory>& contents,
                                          const ImportOptions& options) {
  const std::string_view bytes(reinterpret_cast<const char*>(contents->data()), contents->size());
  const FileFormat format = IdentifyFile(bytes);
  if (format == FileFormat::kTflite) return LoadTflite(contents, options);
  // Nothing in its first bytes marks a message.
  if (format != FileFormat::kUnknown) {
    return WrongFormat("a .tflite model or an nnhal.v1.Model message", format);
  }
  if (!options.signature.empty()) return absl::NotFoundError("only a .tflite model has signatures");
  if (options.input_shapes.empty()) return LoadMessage(bytes, options.precision);
  return InvalidArgument("only a .tflite model can be given other input shapes");
}

absl::StatusOr<LoadedModel> ImportAgain(const std::shared_ptr<const PinnedFile>& file,
                                        const ImportOptions& options) {
  NNHAL_ASSIGN_OR_RETURN(auto contents, file->Read(), "model ", Quoted(file->name()));
  return LoadOpenedModel({file, std::move(contents)}, options);
}

}  // namespace

// What the result keeps for importing again is the file, and not its contents.
absl::StatusOr<LoadedModel> LoadOpenedModel(const PinnedFile::Opened& opened,
                                            const ImportOptions& options) {
  NNHAL_ASSIGN_OR_RETURN(LoadedModel loaded, LoadAnyFormat(opened.contents, options));
  const std::shared_ptr<const PinnedFile>& file = opened.file;
  const auto reload = [file, options]() -> absl::StatusOr<ValidatedModel> {
    NNHAL_ASSIGN_OR_RETURN(const LoadedModel again, ImportAgain(file, options));
    return again.model;
  };
  std::string name = file->name();
  if (!options.signature.empty()) name += Text(" (", options.signature, ")");
  loaded.model = loaded.model.WithOrigin(
      std::make_shared<const ModelOrigin>(ModelOrigin{std::move(name), reload}));

  const auto may_vary = [](const SourceOperand& input) { return !input.signature.empty(); };
  if (!loaded.state.empty() || std::ranges::any_of(loaded.inputs, may_vary)) {
    loaded.reimport = [file, signature = options.signature,
                       precision = options.precision](ImportOptions others) {
      if (others.signature.empty()) others.signature = signature;
      if (precision == Precision::kReduced) others.precision = precision;
      return ImportAgain(file, others);
    };
  }
  return loaded;
}

absl::StatusOr<LoadedModel> LoadModel(const std::string& path) { return LoadModel(path, {}); }

absl::StatusOr<LoadedModel> LoadModel(const std::string& path, const ImportOptions& options) {
  NNHAL_ASSIGN_OR_RETURN(const auto opened, PinnedFile::Open(path), "model ", Quoted(path));
  NNHAL_ASSIGN_OR_RETURN(LoadedModel loaded, LoadOpenedModel(opened, options), "model ",
                         Quoted(path));
  return loaded;
}

void TrimHeap() { malloc_trim(0); }

}  // namespace nnhal
