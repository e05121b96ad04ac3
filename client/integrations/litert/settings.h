#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "client/client.h"

namespace nnhal::delegate {

enum class Shapes : uint8_t {
  kOpen,   // A part is compiled once, for all shapes.
  kFixed,  // It is compiled for its present shapes, which every device can take.
};

// What a delegate's options come to.
struct Settings {
  std::shared_ptr<const Client> client;
  std::vector<DeviceEntry> devices;  // Those that may be used.
  CompileOptions compile;
  std::optional<std::string> cache_folder;
  Shapes shapes = Shapes::kOpen;
};

using Option = std::pair<std::string_view, std::string_view>;

// Checks the options, and connects to the daemons that they name.
absl::StatusOr<Settings> ApplyOptions(std::span<const Option> options);

}  // namespace nnhal::delegate
