// Runs a file's signatures by the names that the file gives them, and their inputs and outputs.
//
//   NNHAL_ASSIGN_OR_RETURN(const Signatures decoder,
//                          Signatures::Load(client, path, {.feedback = {{"kv_cache_*"}}}));
//   NNHAL_RETURN_IF_ERROR(decoder.Run("prefill", {{"tokens", prompt}}).status());
//   NNHAL_ASSIGN_OR_RETURN(const NamedArrays outputs, decoder.Run("decode", {{"tokens", next}}));
#pragma once

#include <map>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "client/client.h"
#include "client/model_file.h"

namespace nnhal {

using NamedArrays = std::map<std::string, Array>;

// CompiledModel::Run, for a model whose inputs and outputs each have a name of their own.
absl::StatusOr<NamedArrays> RunByName(const CompiledModel& model, NamedArrays inputs,
                                      const ExecuteOptions& options = {});

// Those of `feedback` that are for the signature `key`: all but the names that fit only inputs of
// other signatures.
std::vector<Feedback> FeedbackFor(const ModelFile& file, std::string_view key,
                                  std::span<const Feedback> feedback);

struct SignatureOptions {
  // As in ImportOptions.
  Precision precision = Precision::kExact;
  bool keep_sizes_open = true;

  // By name. Inputs of several signatures that have the same name are fed from one variable.
  std::vector<Feedback> feedback;
  StatePlace place = StatePlace::kClient;

  CompileOptions compile;
};

// All the signatures of one file, compiled, on one set of weights and one state. Copies share them.
// Safe to use from many threads at once.
class Signatures {
 public:
  // A signature that cannot be imported or compiled fails only where it is asked for, unless none
  // can.
  static absl::StatusOr<Signatures> Load(const Client& client, const std::string& path,
                                         const SignatureOptions& options = {});
  static absl::StatusOr<Signatures> Load(const Client& client, const ModelFile& file,
                                         const SignatureOptions& options = {});

  // In the file's order. If it has no signatures there are none, and the empty key picks its model.
  const std::vector<std::string>& keys() const { return keys_; }

  // An empty key stands for `serving_default` or the only signature.
  absl::StatusOr<Instance> Find(std::string_view key = "") const;

  absl::StatusOr<NamedArrays> Run(std::string_view key, NamedArrays inputs,
                                  const ExecuteOptions& options = {}) const;

  absl::Status ResetState() const { return first_.ResetState(); }

 private:
  Signatures(std::vector<std::string> keys, std::vector<absl::StatusOr<Instance>> instances,
             Instance first)
      : keys_(std::move(keys)), instances_(std::move(instances)), first_(std::move(first)) {}

  std::vector<std::string> keys_;
  std::vector<absl::StatusOr<Instance>> instances_;
  Instance first_;  // That loaded. The others have joined it.
};

}  // namespace nnhal
