#include "client/import/tflite/signatures.h"

#include <algorithm>
#include <string>

#include "hal/base/status.h"

namespace nnhal::tflite {
namespace {

constexpr std::string_view kDefaultKey = "serving_default";

std::string ListKeys(const std::vector<SignatureDef>& signatures) {
  constexpr size_t kMostListed = 256;
  std::string list;
  for (size_t i = 0; i < std::min(signatures.size(), kMostListed); ++i) {
    list += (i > 0 ? ", " : "") + Quoted(signatures[i].key);
  }
  if (signatures.size() > kMostListed)
    list += Text(" and ", signatures.size() - kMostListed, " more");
  return list.empty() ? "none" : list;
}

}  // namespace

absl::StatusOr<size_t> FindMainGraph(const SourceFile& file, std::string_view key) {
  const std::vector<SignatureDef>& all = file.signatures;
  if (key.empty() && all.empty()) return 0;
  const auto found =
      key.empty() && all.size() == 1
          ? all.begin()
          : std::ranges::find(all, key.empty() ? kDefaultKey : key, &SignatureDef::key);
  if (found == all.end()) {
    return absl::NotFoundError(
        key.empty()
            ? Text("it has no signature ", Quoted(kDefaultKey),
                   ", so name one of its signatures: ", ListKeys(all))
            : Text("there is no signature ", Quoted(key), "; the file has ", ListKeys(all)));
  }
  if (found->graph >= file.graphs.size()) {
    return InvalidArgument("signature ", Quoted(found->key), ": there is no graph ", found->graph,
                           " among ", file.graphs.size());
  }
  return found->graph;
}

}  // namespace nnhal::tflite
