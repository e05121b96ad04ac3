// What a file format gives to ModelFile, which does the rest: reading the file again, precision,
// the names in the model's interface, and the file's name in errors.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "client/loaded_model.h"

namespace nnhal::importer {

// One parsed file. Safe to use from many threads at once.
class Importer {
 public:
  virtual ~Importer() = default;

  // The keys of its entry points, if the format has such. They differ from each other.
  virtual std::vector<std::string> Signatures() const { return {}; }

  // All the names that the inputs of one of those answer to.
  virtual std::vector<std::string> InputsOf(std::string_view /*signature*/) const { return {}; }

  // The names of the inputs that have a default, if the format has such.
  virtual std::vector<std::string> OptionalInputs() const { return {}; }

  // `options.signature` is one of Signatures(), or empty if there are none. Each operation should
  // have a source, and each input and output a name.
  virtual absl::StatusOr<LoadedModel> Import(const ImportOptions& options) const = 0;
};

// The place of `key` among `keys`. An empty key stands for `serving_default` or the only one, and
// gives 0 if there are none. The error is NotFound, and lists them.
absl::StatusOr<size_t> FindSignature(std::span<const std::string> keys, std::string_view key);

}  // namespace nnhal::importer
