#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <tuple>
#include <vector>

#include "hal/base/deadline.h"
#include "hal/device/description.h"

namespace nnhal::driver {

// Collects the times of one run's commands, counted from its own creation.
class Profiler {
 public:
  // A pass over a long command may come in several parts.
  void Add(const CommandDescription& command, BootClock::time_point start,
           BootClock::time_point end, bool begins_pass);

  std::vector<CommandTime> Finish() && { return std::move(times_); }

 private:
  // Not the command's address: a loop may compile the same operations for many shapes.
  using Key = std::tuple<int64_t, std::vector<int32_t>, std::string>;

  const BootClock::time_point origin_ = BootClock::now();
  std::map<Key, size_t, std::less<>> positions_;
  std::vector<CommandTime> times_;
};

}  // namespace nnhal::driver
