#include "client/model_file.h"

#include <algorithm>
#include <memory>

#include "client/import/common/files.h"
#include "client/import/tflite/lowering.h"
#include "client/import/tflite/reader.h"
#include "client/import/tflite/signatures.h"
#include "proto/model_text.h"

namespace nnhal {
namespace {

absl::StatusOr<ValidatedModel> WithPrecision(const ValidatedModel& model, Precision precision) {
  if (precision == Precision::kExact) return model;
  Model relaxed = *model;  // The weights' pools are shared.
  relaxed.relax_float32_to_float16 = true;
  return ValidateModel(std::move(relaxed));
}

absl::StatusOr<LoadedModel> LoadMessage(std::string_view contents, Precision precision) {
  absl::StatusOr<Model> message = ParseModelMessage(contents);
  if (const std::string cause(message.status().message()); cause.starts_with("not ")) {
    return InvalidArgument("not a .tflite file, and ", cause);
  }
  NNHAL_RETURN_IF_ERROR(message.status());
  NNHAL_ASSIGN_OR_RETURN(ValidatedModel model, ValidateModel(*std::move(message)));
  NNHAL_ASSIGN_OR_RETURN(model, WithPrecision(model, precision));
  return LoadedModel{model, std::vector<SourceOperand>(model.interface()->inputs.size()),
                     std::vector<SourceOperand>(model.interface()->outputs.size())};
}

// The graphs borrow from the contents.
struct TfliteFile {
  std::shared_ptr<const Memory> contents;
  tflite::SourceFile source;
};

absl::StatusOr<LoadedModel> Import(const std::shared_ptr<const TfliteFile>& file,
                                   const ImportOptions& options) {
  NNHAL_ASSIGN_OR_RETURN(const size_t main, tflite::FindMainGraph(file->source, options.signature));
  NNHAL_ASSIGN_OR_RETURN(LoadedModel loaded,
                         tflite::LowerModel(file->source.graphs, options, file->contents, main));
  NNHAL_ASSIGN_OR_RETURN(loaded.model, WithPrecision(loaded.model, options.precision));
  const auto may_vary = [](const SourceOperand& input) { return !input.signature.empty(); };
  if (!loaded.state.empty() || std::ranges::any_of(loaded.inputs, may_vary)) {
    loaded.reimport = [file, signature = options.signature,
                       precision = options.precision](ImportOptions others) {
      if (others.signature.empty()) others.signature = signature;
      if (precision == Precision::kReduced) others.precision = precision;
      return Import(file, others);
    };
  }
  return loaded;
}

absl::StatusOr<LoadedModel> Load(const std::string& path, const ImportOptions& options) {
  NNHAL_ASSIGN_OR_RETURN(const std::shared_ptr<const Memory> pool, ReadFileIntoPool(path));
  const std::string_view contents(reinterpret_cast<const char*>(pool->data()), pool->size());
  const FileFormat format = IdentifyFile(contents);
  // Nothing in its first bytes marks a message.
  if (format == FileFormat::kUnknown) {
    if (!options.signature.empty())
      return absl::NotFoundError("only a .tflite model has signatures");
    if (options.input_shapes.empty()) return LoadMessage(contents, options.precision);
    return InvalidArgument("only a .tflite model can be given other input shapes");
  }
  if (format != FileFormat::kTflite) {
    return WrongFormat("a .tflite model or an nnhal.v1.Model message", format);
  }
  const auto file = std::make_shared<TfliteFile>();
  file->contents = pool;
  NNHAL_ASSIGN_OR_RETURN(file->source, tflite::ReadSource(std::as_bytes(std::span(contents))));
  return Import(file, options);
}

}  // namespace

absl::StatusOr<LoadedModel> LoadModel(const std::string& path) { return LoadModel(path, {}); }

absl::StatusOr<LoadedModel> LoadModel(const std::string& path, const ImportOptions& options) {
  NNHAL_ASSIGN_OR_RETURN(LoadedModel loaded, Load(path, options), "model ", Quoted(path));
  return loaded;
}

}  // namespace nnhal
