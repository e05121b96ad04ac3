#include "client/transport/state/name_pattern.h"

namespace nnhal {

std::optional<Captures> MatchName(std::string_view pattern, std::string_view name) {
  size_t star = pattern.find('*');
  if (star == std::string_view::npos)
    return pattern == name ? std::optional(Captures()) : std::nullopt;
  if (!name.starts_with(pattern.substr(0, star))) return std::nullopt;
  name.remove_prefix(star);
  Captures captures;
  while (true) {
    pattern.remove_prefix(star + 1);
    star = pattern.find('*');
    const std::string_view text = pattern.substr(0, star);
    if (star == std::string_view::npos) {
      if (!name.ends_with(text)) return std::nullopt;
      captures.push_back(name.substr(0, name.size() - text.size()));
      return captures;
    }
    const size_t found = name.find(text);
    if (found == std::string_view::npos) return std::nullopt;
    captures.push_back(name.substr(0, found));
    name.remove_prefix(found + text.size());
  }
}

}  // namespace nnhal
