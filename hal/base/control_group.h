// What the control groups of this process allow it.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>

namespace nnhal {

// Each is the tightest limit of the process's own group and of all above it, and is empty if none
// has one. A cpuset is not here, since the kernel applies it to each thread's affinity.
struct ControlGroupLimits {
  std::optional<int64_t> memory_bytes;
  std::optional<double> cpus;  // How many CPUs' worth of time.
  std::optional<int64_t> threads;
};

// Reads both versions, which a machine may mix. `root` holds proc/ and sys/.
ControlGroupLimits ReadControlGroupLimits(const std::filesystem::path& root = "/");

}  // namespace nnhal
