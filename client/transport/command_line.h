// What this process tells a daemon about itself, for `nnhal status`.
#pragma once

#include <string>

namespace nnhal {

// Its arguments with spaces between them, cut to kMaxNameBytes. Empty without /proc.
std::string CommandLine();

// The first of them alone, without its folder.
std::string ProgramName();

}  // namespace nnhal
