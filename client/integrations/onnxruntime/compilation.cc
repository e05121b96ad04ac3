#include "client/integrations/onnxruntime/compilation.h"

#include <algorithm>
#include <filesystem>
#include <memory>
#include <utility>

#include "client/import/onnx/lowering.h"
#include "client/integrations/onnxruntime/stored_source.h"
#include "hal/base/status.h"
#include "hal/validation/model_origin.h"

namespace nnhal::provider {
namespace {

std::vector<std::string> NamesOf(const std::vector<onnx::ValueInfo>& values) {
  std::vector<std::string> names(values.size());
  std::ranges::transform(values, names.begin(), &onnx::ValueInfo::name);
  return names;
}

std::string NameOfModelAt(const std::string& path) {
  if (path.empty()) return "a model in ONNX Runtime's memory";
  std::error_code no_folder;
  return std::filesystem::absolute(path, no_folder).lexically_normal();
}

// The file is let go before any model is made, which is one more copy of the weights.
std::vector<std::shared_ptr<const ModelOrigin>> OriginsOf(std::span<const onnx::Source> parts,
                                                          const std::string& path,
                                                          Precision precision) {
  WeightFinder finder(path);
  std::vector<std::shared_ptr<const ModelOrigin>> origins;
  origins.reserve(parts.size());
  for (const onnx::Source& part : parts) {
    const auto reload = [stored = std::make_shared<const StoredSource>(part, finder),
                         precision]() -> absl::StatusOr<ValidatedModel> {
      NNHAL_ASSIGN_OR_RETURN(const onnx::Source again, stored->Restore());
      return LowerPart(again, precision);
    };
    origins.push_back(
        std::make_shared<const ModelOrigin>(ModelOrigin{NameOfModelAt(path), reload}));
  }
  return origins;
}

}  // namespace

absl::StatusOr<ValidatedModel> LowerPart(const onnx::Source& part, Precision precision) {
  NNHAL_ASSIGN_OR_RETURN(LoadedModel lowered, onnx::LowerModel(part, {}));
  if (precision == Precision::kReduced) {
    Model relaxed = *lowered.model;
    relaxed.relax_float32_to_float16 = true;
    NNHAL_ASSIGN_OR_RETURN(lowered.model, ValidateModel(std::move(relaxed)));
  }
  return lowered.model.WithNames(NamesOf(part.graph.inputs), NamesOf(part.graph.outputs));
}

absl::StatusOr<std::vector<CompiledModel>> CompileParts(std::span<const onnx::Source> parts,
                                                        const std::string& path,
                                                        const Settings& settings) {
  const auto origins = OriginsOf(parts, path, settings.precision);
  std::vector<CompiledModel> models;
  for (size_t i = 0; i < parts.size(); ++i) {
    NNHAL_ASSIGN_OR_RETURN(const ValidatedModel lowered, LowerPart(parts[i], settings.precision));
    NNHAL_ASSIGN_OR_RETURN(
        CompiledModel model,
        settings.client->Compile(lowered.WithOrigin(origins[i]), settings.compile));
    models.push_back(std::move(model));
  }
  return models;
}

}  // namespace nnhal::provider
