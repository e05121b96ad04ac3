#include "client/client.h"

#include <algorithm>
#include <iostream>
#include <mutex>
#include <utility>

#include "client/plan/planned_model.h"
#include "client/plan/planner.h"
#include "client/transport/discovery/discovery.h"
#include "hal/base/status.h"

namespace nnhal {
namespace {

std::string FullName(const DeviceEntry& entry) {
  return entry.device->info().name + "@" + entry.address;
}

// Round figures for one run, which are all that a plan needs.
void EstimateLink(const DeviceEntry& entry, plan::Candidate& candidate) {
  if (!entry.is_private && !entry.address.starts_with("unix:")) {
    candidate.round_trip_seconds = 500e-6;
    candidate.link_bytes_per_second = 100e6;
  } else if (entry.link != nullptr && entry.link->transport() == Transport::kGrpc) {
    candidate.round_trip_seconds = 200e-6;
  } else {
    candidate.round_trip_seconds = 50e-6;  // A burst, with a thread to wake.
  }
}

std::vector<plan::Candidate> CandidatesOf(std::span<const DeviceEntry> devices) {
  const auto name_of = [](const DeviceEntry& entry) { return entry.device->info().name; };
  std::vector<plan::Candidate> candidates;
  for (const DeviceEntry& entry : devices) {
    if (std::ranges::count(candidates, entry.device, &plan::Candidate::device) > 0) continue;
    const bool is_cpu =
        name_of(entry) == "cpu" && std::ranges::none_of(candidates, &plan::Candidate::is_cpu);
    const bool is_unique = std::ranges::count(devices, name_of(entry), name_of) == 1;
    candidates.push_back({entry.device, is_unique ? name_of(entry) : FullName(entry), is_cpu});
    EstimateLink(entry, candidates.back());
  }
  return candidates;
}

plan::Warn WarnOnStandardError() {
  struct Last {
    std::mutex mutex;
    std::string warning;
  };
  return [last = std::make_shared<Last>()](std::string_view warning) {
    const std::scoped_lock lock(last->mutex);
    if (std::exchange(last->warning, warning) == warning) return;
    // Part of it is a daemon's text.
    std::string line = Text("nnhal: warning: ", warning);
    std::ranges::replace_if(
        line, [](unsigned char byte) { return byte < ' ' || byte == 0x7f; }, ' ');
    std::cerr << line + "\n";
  };
}

absl::StatusOr<std::shared_ptr<const plan::Plan>> PlanOn(const ValidatedModel& model,
                                                         std::span<const DeviceEntry> devices,
                                                         const CompileOptions& options,
                                                         Fallback fallback,
                                                         Explanation* explanation = nullptr) {
  return plan::MakePlan(model, CandidatesOf(devices),
                        {options.prepare, options.cache, fallback == Fallback::kToCpu,
                         options.on_warning ? options.on_warning : WarnOnStandardError()},
                        explanation);
}

std::shared_ptr<Device> BusiestDevice(const plan::Plan& plan) {
  std::vector<size_t> operations(plan.candidates.size());
  for (const auto& [index, block] : plan.blocks) {
    for (const plan::PlanStep& step : block.steps) {
      if (step.place != plan::kInterpreted) operations[step.place] += step.operations.size();
    }
  }
  return plan.candidates[std::ranges::max_element(operations) - operations.begin()].device;
}

Fallback FallbackFor(const CompileOptions& options) {
  return options.devices.empty() ? Fallback::kToCpu : Fallback::kNone;
}

}  // namespace

absl::StatusOr<Client> Client::Connect(const ClientOptions& options) {
  Client client;
  NNHAL_ASSIGN_OR_RETURN(client.devices_, DiscoverDevices(options));
  return client;
}

absl::StatusOr<DeviceEntry> Client::FindDevice(const std::string& name) const {
  std::string known;
  for (const DeviceEntry& entry : devices_) {
    if (name == entry.device->info().name || name == FullName(entry)) return entry;
    known += (known.empty() ? "" : ", ") + Quoted(FullName(entry));
  }
  return absl::NotFoundError(Text("there is no device ", Quoted(name), " among ", known));
}

absl::StatusOr<std::vector<DeviceEntry>> Client::Allowed(const CompileOptions& options) const {
  if (options.devices.empty()) return devices_;
  std::vector<DeviceEntry> allowed;
  for (const std::string& name : options.devices) {
    NNHAL_ASSIGN_OR_RETURN(allowed.emplace_back(), FindDevice(name));
  }
  return allowed;
}

absl::StatusOr<CompiledModel> Client::Compile(const ValidatedModel& model,
                                              const CompileOptions& options) const {
  NNHAL_ASSIGN_OR_RETURN(const std::vector<DeviceEntry> allowed, Allowed(options));
  return CompileOn(model, allowed, options, FallbackFor(options));
}

absl::StatusOr<Explanation> Client::Explain(const ValidatedModel& model,
                                            const CompileOptions& options) const {
  NNHAL_ASSIGN_OR_RETURN(const std::vector<DeviceEntry> allowed, Allowed(options));
  Explanation explanation;
  NNHAL_RETURN_IF_ERROR(
      PlanOn(model, allowed, options, FallbackFor(options), &explanation).status());
  return explanation;
}

absl::StatusOr<CompiledModel> CompileOn(const ValidatedModel& model,
                                        std::span<const DeviceEntry> devices,
                                        const CompileOptions& options, Fallback fallback) {
  NNHAL_ASSIGN_OR_RETURN(const auto planned, PlanOn(model, devices, options, fallback));
  return CompiledModel(plan::PlannedModel::Of(planned), BusiestDevice(*planned));
}

}  // namespace nnhal
