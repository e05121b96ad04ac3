#include "driver/compile/profiler.h"

namespace nnhal::driver {

void Profiler::Add(const CommandDescription& command, BootClock::time_point start,
                   BootClock::time_point end, bool begins_pass) {
  const auto key = std::tie(command.subgraph, command.operations, command.name);
  if (const auto found = positions_.find(key); found != positions_.end()) {
    times_[found->second].duration += end - start;
    if (begins_pass) ++times_[found->second].passes;
  } else {
    positions_.emplace(key, times_.size());
    times_.push_back({command, start - origin_, end - start});
  }
}

}  // namespace nnhal::driver
