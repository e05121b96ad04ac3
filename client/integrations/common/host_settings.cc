#include "client/integrations/common/host_settings.h"

#include <algorithm>
#include <charconv>
#include <string>

#include "client/transport/discovery/shared_client.h"
#include "hal/base/status.h"
#include "hal/limits.h"

namespace nnhal {
namespace {

std::vector<std::string> SplitList(std::string_view list) {
  std::vector<std::string> items;
  while (!list.empty()) {
    const size_t end = std::min(list.find(','), list.size());
    if (end > 0) items.emplace_back(list.substr(0, end));
    list.remove_prefix(std::min(end + 1, list.size()));
  }
  return items;
}

// `names` are in the order of the codes.
template <typename Enum>
absl::StatusOr<Enum> Choose(const HostOption& option,
                            std::initializer_list<std::string_view> names) {
  const auto* found = std::ranges::find(names, option.second);
  if (found != names.end()) return static_cast<Enum>(found - names.begin());
  std::string listed;
  for (const std::string_view name : names) listed += Text(listed.empty() ? "" : ", ", name);
  return InvalidArgument(option.first, " must be one of ", listed, ", got ", Quoted(option.second));
}

absl::StatusOr<int> ParseThreads(std::string_view text) {
  int threads = -1;
  const char* const begin = text.data();
  const char* const end = begin + text.size();
  if (std::from_chars(begin, end, threads).ptr != end || threads < 0 || threads > kMaxThreads) {
    return InvalidArgument("threads must be from 0 to ", kMaxThreads, ", got ", Quoted(text));
  }
  return threads;
}

}  // namespace

absl::StatusOr<size_t> FindChoice(std::span<const HostOption> options, std::string_view key,
                                  std::initializer_list<std::string_view> names) {
  size_t choice = 0;
  for (const HostOption& option : options) {
    if (option.first != key) continue;
    NNHAL_ASSIGN_OR_RETURN(choice, Choose<size_t>(option, names));
  }
  return choice;
}

absl::StatusOr<HostSettings> ApplyHostOptions(std::span<const HostOption> options,
                                              std::string_view own_key) {
  HostSettings settings;
  PrepareOptions& prepare = settings.compile.prepare;
  std::vector<std::string> targets;
  int threads = 0;
  for (const HostOption& option : options) {
    const auto& [key, value] = option;
    if (key == "target") {
      targets = SplitList(value);
    } else if (key == "device") {
      settings.compile.devices = SplitList(value);
    } else if (key == "priority") {
      NNHAL_ASSIGN_OR_RETURN(prepare.priority, Choose<Priority>(option, {"low", "medium", "high"}));
    } else if (key == "preference") {
      NNHAL_ASSIGN_OR_RETURN(
          prepare.preference,
          Choose<Preference>(option, {"low_power", "fast_single_answer", "sustained_speed"}));
    } else if (key == "threads") {
      NNHAL_ASSIGN_OR_RETURN(threads, ParseThreads(value));
    } else if (key == "cache_dir") {
      if (!value.empty()) settings.compile.cache = {.path = value};
    } else if (key != own_key) {
      return InvalidArgument("there is no option ", Quoted(key),
                             " among target, device, priority, preference, ", own_key,
                             ", threads and cache_dir");
    }
  }
  NNHAL_ASSIGN_OR_RETURN(settings.client, SharedClient(targets, threads));
  if (settings.compile.devices.empty()) settings.devices = settings.client->devices();
  for (const std::string& name : settings.compile.devices) {
    NNHAL_ASSIGN_OR_RETURN(settings.devices.emplace_back(), settings.client->FindDevice(name));
  }
  return settings;
}

}  // namespace nnhal
