#include "client/model_file.h"

#include "client/files.h"
#include "client/tflite/lowering.h"
#include "client/tflite/reader.h"
#include "hal/limits.h"
#include "proto/model_text.h"

namespace nnhal {
namespace {

std::vector<SourceOperand> Describe(const std::vector<InterfaceOperand>& operands) {
  std::vector<SourceOperand> sources;
  for (const OperandInfo& info : operands) {
    SourceOperand& source = sources.emplace_back(SourceOperand{.type = ElementTypeOf(info.type)});
    if (IsScalar(info.type) || info.rank() > 0) source.rank = info.rank();
  }
  return sources;
}

absl::StatusOr<LoadedModel> LoadMessage(std::string_view contents) {
  absl::StatusOr<Model> message = ParseModelMessage(contents);
  if (const std::string cause(message.status().message()); cause.starts_with("not ")) {
    return InvalidArgument("not a .tflite file, and ", cause);
  }
  NNHAL_RETURN_IF_ERROR(message.status());
  NNHAL_ASSIGN_OR_RETURN(const ValidatedModel model, ValidateModel(*std::move(message)));
  return LoadedModel{model, Describe(model.interface()->inputs),
                     Describe(model.interface()->outputs)};
}

absl::StatusOr<LoadedModel> Load(const std::string& path) {
  NNHAL_ASSIGN_OR_RETURN(const std::string contents, ReadFile(path, kMaxPoolBytes));
  const FileFormat format = IdentifyFile(contents);
  // A message has no signature.
  if (format == FileFormat::kUnknown) return LoadMessage(contents);
  if (format != FileFormat::kTflite) {
    return WrongFormat("a .tflite model or an nnhal.v1.Model message", format);
  }
  NNHAL_ASSIGN_OR_RETURN(const std::vector<tflite::SourceGraph> graphs,
                         tflite::ReadGraphs(std::as_bytes(std::span(contents))));
  return tflite::LowerModel(graphs);
}

}  // namespace

absl::StatusOr<LoadedModel> LoadModel(const std::string& path) {
  NNHAL_ASSIGN_OR_RETURN(LoadedModel loaded, Load(path), "model ", Quoted(path));
  return loaded;
}

}  // namespace nnhal
