// The options of a plug-in for another runtime, which hands them over as text.
#pragma once

#include <cstddef>
#include <initializer_list>
#include <memory>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "client/client.h"

namespace nnhal {

using HostOption = std::pair<std::string_view, std::string_view>;

// What the options that every such plug-in has come to.
struct HostSettings {
  std::shared_ptr<const Client> client;
  std::vector<DeviceEntry> devices;  // Those that may be used.
  CompileOptions compile;
};

// Checks the options, and connects to the daemons that they name. The caller reads `own_key`.
absl::StatusOr<HostSettings> ApplyHostOptions(std::span<const HostOption> options,
                                              std::string_view own_key);

// The place among `names` of the value of `key`, or 0 if that is not given.
absl::StatusOr<size_t> FindChoice(std::span<const HostOption> options, std::string_view key,
                                  std::initializer_list<std::string_view> names);

}  // namespace nnhal
