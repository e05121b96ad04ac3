#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>

#include "absl/status/statusor.h"

namespace nnhal::driver {

// Stands for a constant's bytes. It must never leave the process.
using Digest = std::array<uint64_t, 2>;

// Which models of a device share their weights.
struct Sharing {
  // Thread-safe, and keyed, so that no client can find two constants with one digest. Without it,
  // each constant counts as different from all others.
  std::function<absl::StatusOr<Digest>(std::span<const std::byte>)> digest;

  // How fast a model is prepared then tells an account whether another has the same weights.
  bool across_accounts = false;
};

}  // namespace nnhal::driver
