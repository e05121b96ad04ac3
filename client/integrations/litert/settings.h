#pragma once

#include <cstdint>
#include <span>
#include <utility>

#include "client/integrations/common/host_settings.h"
#include "hal/base/status.h"

namespace nnhal::delegate {

enum class Shapes : uint8_t {
  kOpen,   // A part is compiled once, for all shapes.
  kFixed,  // It is compiled for its present shapes, which every device can take.
};

// What a delegate's options come to.
struct Settings : HostSettings {
  Shapes shapes = Shapes::kOpen;
};

// Checks the options, and connects to the daemons that they name.
inline absl::StatusOr<Settings> ApplyOptions(std::span<const HostOption> options) {
  NNHAL_ASSIGN_OR_RETURN(const size_t shapes, FindChoice(options, "shapes", {"open", "fixed"}));
  NNHAL_ASSIGN_OR_RETURN(HostSettings common, ApplyHostOptions(options, "shapes"));
  return Settings{std::move(common), static_cast<Shapes>(shapes)};
}

}  // namespace nnhal::delegate
