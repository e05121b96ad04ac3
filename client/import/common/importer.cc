#include "client/import/common/importer.h"

#include <algorithm>

#include "hal/base/text.h"
#include "hal/validation/names.h"

namespace nnhal::importer {

absl::StatusOr<size_t> FindSignature(std::span<const std::string> keys, std::string_view key) {
  constexpr std::string_view kDefaultKey = "serving_default";
  if (key.empty() && keys.size() <= 1) return 0;
  const auto found = std::ranges::find(keys, key.empty() ? kDefaultKey : key);
  if (found != keys.end()) return found - keys.begin();
  return absl::NotFoundError(
      key.empty()
          ? Text("it has no signature ", Quoted(kDefaultKey),
                 ", so name one of its signatures: ", QuotedList(keys))
          : Text("there is no signature ", Quoted(key), "; the file has ", QuotedList(keys)));
}

}  // namespace nnhal::importer
