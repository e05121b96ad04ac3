#pragma once

#include <span>
#include <string>

#include "client/cli/bench/profile.h"

namespace nnhal::cli {

// The runs, one after the other, in Chrome's JSON trace format, which Perfetto opens. A slice for
// each call holds a slice for each command.
std::string TraceJson(std::span<const ProfiledRun> runs, const NodeNames& names,
                      const std::string& title);

}  // namespace nnhal::cli
