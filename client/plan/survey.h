// What the devices say of one subgraph.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "client/plan/candidate.h"

namespace nnhal::plan {

using Warn = std::function<void(std::string_view)>;

// The model and the candidates outlive it.
class Survey {
 public:
  Survey(const ValidatedModel& model, int64_t index, std::span<const Candidate> candidates)
      : model_(model), index_(index), candidates_(candidates), verdicts_(candidates.size()) {}

  // A device that fails to answer supports nothing, and its error is returned.
  absl::Status Ask(Place device, const PrepareOptions& options);

  Place device_count() const { return static_cast<Place>(verdicts_.size()); }
  bool HasAsked(Place device) const { return !verdicts_[device].empty(); }
  bool Supports(Place device, size_t operation) const {
    return HasAsked(device) && verdicts_[device][operation].supported;
  }

  // Only for a device that has been asked.
  const OperationSupport& Verdict(Place device, size_t operation) const {
    return verdicts_[device][operation];
  }

  // Turns a yes into a no.
  void Decline(Place device, size_t operation, const std::string& reason);

  // The greatest estimate of any device, or 0.
  double WorkOf(size_t operation) const;

  // The subgraph, with those shapes of its temporaries filled in that a device has worked out. A
  // step that reads one of them can then be compiled before it runs.
  Subgraph WithInferredShapes() const;

 private:
  absl::StatusOr<std::vector<OperationSupport>> Query(const Device& device,
                                                      const PrepareOptions& options) const;

  const ValidatedModel& model_;
  const int64_t index_;
  const std::span<const Candidate> candidates_;
  std::vector<std::vector<OperationSupport>> verdicts_;  // By device.
};

}  // namespace nnhal::plan
