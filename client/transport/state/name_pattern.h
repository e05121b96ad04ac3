// The patterns of Feedback, in which each * stands for any text.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

namespace nnhal {

using Captures = std::vector<std::string_view>;

// What each * of `pattern` stands for, if `name` fits it. All but the last take as little as they
// can.
std::optional<Captures> MatchName(std::string_view pattern, std::string_view name);

}  // namespace nnhal
