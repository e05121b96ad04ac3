#include "client/transport/command_line.h"

#include <algorithm>
#include <cerrno>
#include <fstream>

#include "hal/limits.h"

namespace nnhal {

std::string CommandLine() {
  std::string line(kMaxNameBytes, '\0');
  std::ifstream("/proc/self/cmdline").read(line.data(), std::ssize(line));
  line.erase(line.find_last_not_of('\0') + 1);
  std::ranges::replace(line, '\0', ' ');
  return line;
}

std::string ProgramName() { return program_invocation_short_name; }

}  // namespace nnhal
