#include "client/import/tflite/signatures.h"

#include <algorithm>
#include <map>
#include <set>
#include <span>
#include <utility>

#include "client/import/common/importer.h"
#include "client/import/tflite/tensors.h"
#include "hal/base/status.h"

namespace nnhal::tflite {
namespace {

// Some converters leave a signature pointing at tensors that are no longer the graph's inputs and
// outputs. Such names are dropped.
std::vector<NamedTensor> Name(const SourceGraph& graph, std::span<const int32_t> tensors,
                              std::span<const NamedTensor> names) {
  const std::set<int32_t> listed(tensors.begin(), tensors.end());
  std::multimap<int32_t, std::string> unused;
  for (const auto& [name, tensor] : names) {
    if (!name.empty() && listed.contains(tensor)) unused.emplace(tensor, name);
  }
  std::vector<NamedTensor> named;
  for (const int32_t tensor : tensors) {
    const auto found = unused.lower_bound(tensor);
    if (found != unused.end() && found->first == tensor) {
      named.push_back({std::move(unused.extract(found).mapped()), tensor});
    } else {
      const bool exists = tensor >= 0 && tensor < std::ssize(graph.tensors);
      named.push_back({exists ? ShortName(graph.tensors[tensor]) : "", tensor});
    }
  }
  for (auto& [tensor, name] : unused) named.push_back({std::move(name), tensor});
  return named;
}

}  // namespace

std::vector<std::string> SignatureKeys(const SourceFile& file) {
  std::vector<std::string> keys;
  std::set<std::string_view> seen;
  for (const SignatureDef& signature : file.signatures) {
    const bool can_be_picked = !signature.key.empty() || file.signatures.size() == 1;
    if (can_be_picked && seen.insert(signature.key).second) keys.push_back(signature.key);
  }
  return keys;
}

absl::StatusOr<EntryPoint> FindEntryPoint(const SourceFile& file, std::string_view key) {
  const std::vector<std::string> keys = SignatureKeys(file);
  NNHAL_ASSIGN_OR_RETURN(const size_t index, importer::FindSignature(keys, key));
  if (keys.empty()) return EntryPoint();
  const SignatureDef& own = *std::ranges::find(file.signatures, keys[index], &SignatureDef::key);
  if (own.graph >= file.graphs.size()) {
    return InvalidArgument("there is no graph ", own.graph, " among ", file.graphs.size());
  }
  std::set<size_t> siblings;
  for (const SignatureDef& other : file.signatures) {
    if (other.graph != own.graph && other.graph < file.graphs.size()) siblings.insert(other.graph);
  }
  return EntryPoint{own.graph, own.inputs, own.outputs, {siblings.begin(), siblings.end()}};
}

std::vector<NamedTensor> InputsOf(const SourceGraph& graph, const EntryPoint& entry) {
  std::vector<NamedTensor> inputs = Name(graph, graph.inputs, entry.inputs);
  inputs.resize(graph.inputs.size());
  return inputs;
}

std::vector<NamedTensor> OutputsOf(const SourceGraph& graph, const EntryPoint& entry) {
  return Name(graph, graph.outputs, entry.outputs);
}

}  // namespace nnhal::tflite
