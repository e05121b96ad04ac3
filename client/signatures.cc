#include "client/signatures.h"

#include <algorithm>
#include <optional>

#include "client/import/common/importer.h"
#include "client/transport/state/name_pattern.h"
#include "hal/base/patience.h"
#include "hal/base/status.h"
#include "hal/validation/names.h"

namespace nnhal {
namespace {

absl::StatusOr<Instance> LoadOne(const Client& client, const ModelFile& file,
                                 const std::string& key, const SignatureOptions& options,
                                 const std::optional<Instance>& first) {
  NNHAL_ASSIGN_OR_RETURN(const LoadedModel loaded,
                         file.Load({.expose_state = true,
                                    .signature = key,
                                    .precision = options.precision,
                                    .keep_sizes_open = options.keep_sizes_open,
                                    .share_state = true}));
  const std::string label = file.signatures().size() > 1 ? "signature " + Quoted(key) : "";
  NNHAL_ASSIGN_OR_RETURN(std::vector<StateLink> links,
                         FindState(loaded, FeedbackFor(file, key, options.feedback)), label);
  NNHAL_ASSIGN_OR_RETURN(const CompiledModel compiled,
                         client.Compile(loaded.model, options.compile), label);
  NNHAL_ASSIGN_OR_RETURN(Instance instance,
                         first ? first->Join(compiled, std::move(links))
                               : Instance::Create(compiled, std::move(links), options.place),
                         label);
  return instance;
}

}  // namespace

absl::StatusOr<NamedArrays> RunByName(const CompiledModel& model, NamedArrays inputs,
                                      const ExecuteOptions& options) {
  const ModelInterface& interface = model.prepared()->interface();
  NamedArrays outputs;
  for (size_t i = 0; i < interface.outputs.size(); ++i) {
    if (outputs.try_emplace(interface.outputs[i].name).second) continue;
    return InvalidArgument(interface.Label(Direction::kOutput, i), " has no name of its own");
  }
  std::vector<Array> in_order;
  absl::Status missing;
  for (size_t i = 0; i < interface.inputs.size(); ++i) {
    if (auto given = inputs.extract(interface.inputs[i].name)) {
      in_order.push_back(std::move(given.mapped()));
    } else {
      missing.Update(InvalidArgument(interface.Label(Direction::kInput, i), " is missing"));
    }
  }
  if (!inputs.empty()) {
    return InvalidArgument(Quoted(inputs.begin()->first), " is not among the inputs",
                           NameList(interface.inputs));
  }
  NNHAL_RETURN_IF_ERROR(missing);
  NNHAL_ASSIGN_OR_RETURN(std::vector<Array> results, model.Run(in_order, options));
  for (size_t i = 0; i < results.size(); ++i) {
    outputs[interface.outputs[i].name] = std::move(results[i]);
  }
  return outputs;
}

std::vector<Feedback> FeedbackFor(const ModelFile& file, std::string_view key,
                                  std::span<const Feedback> feedback) {
  std::vector<Feedback> own;
  for (const Feedback& each : feedback) {
    const auto* pattern = std::get_if<std::string>(&each.input);
    const auto fits = [&](std::string_view signature) {
      return std::ranges::any_of(file.InputsOf(signature), [&](const std::string& name) {
        return MatchName(*pattern, name).has_value();
      });
    };
    if (pattern == nullptr || fits(key) || std::ranges::none_of(file.signatures(), fits)) {
      own.push_back(each);
    }
  }
  return own;
}

absl::StatusOr<Signatures> Signatures::Load(const Client& client, const std::string& path,
                                            const SignatureOptions& options) {
  NNHAL_ASSIGN_OR_RETURN(const ModelFile file, ModelFile::Open(path));
  return Load(client, file, options);
}

absl::StatusOr<Signatures> Signatures::Load(const Client& client, const ModelFile& file,
                                            const SignatureOptions& options) {
  const Patience patience(options.compile.prepare);
  std::vector<std::string> keys = file.signatures();
  if (keys.empty()) keys.emplace_back();
  std::vector<absl::StatusOr<Instance>> instances;
  std::optional<Instance> first;
  for (const std::string& key : keys) {
    const auto& instance = instances.emplace_back(LoadOne(client, file, key, options, first));
    if (!instance.ok()) NNHAL_RETURN_IF_ERROR(Patience::Check());
    if (instance.ok() && !first) first = *instance;
  }
  if (!first) return instances[0].status();
  return Signatures(file.signatures(), std::move(instances), *std::move(first));
}

absl::StatusOr<Instance> Signatures::Find(std::string_view key) const {
  NNHAL_ASSIGN_OR_RETURN(const size_t index, importer::FindSignature(keys_, key));
  return instances_[index];
}

absl::StatusOr<NamedArrays> Signatures::Run(std::string_view key, NamedArrays inputs,
                                            const ExecuteOptions& options) const {
  NNHAL_ASSIGN_OR_RETURN(const Instance instance, Find(key));
  return RunByName(instance.model(), std::move(inputs), options);
}

}  // namespace nnhal
