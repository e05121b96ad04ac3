#pragma once

#include <algorithm>
#include <chrono>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "hal/device.h"
#include "service/monitoring/meters.h"

namespace nnhal::service {

// A prepared model in a lease. Its runs are counted. Thread-safe.
class ServedModel {
 public:
  // `priority` is not known of a model that came from a cache.
  ServedModel(std::shared_ptr<const PreparedModel> prepared, std::optional<Priority> priority,
              std::shared_ptr<ModelMeter> meter, std::string_view name = {})
      : prepared_(std::move(prepared)),
        priority_(priority),
        meter_(std::move(meter)),
        name_(name.substr(name.size() - std::min(name.size(), kMaxNameBytes))) {}

  const PreparedModel& prepared() const { return *prepared_; }
  const ModelInterface& interface() const { return prepared_->interface(); }
  std::optional<Priority> priority() const { return priority_; }
  const ModelMeter& meter() const { return *meter_; }

  // Its client's text. Of a long one, this is the end, where a path has the file's name.
  const std::string& name() const { return name_; }

  // As PreparedModel's. `duration` saves a caller that wants it from reading the clock again.
  absl::StatusOr<ExecutionResult> Execute(const ValidatedRequest& request,
                                          const ExecuteOptions& options,
                                          std::chrono::nanoseconds* duration = nullptr) const;

  // The run is in flight from now on, but its duration leaves out the wait for its fences.
  absl::StatusOr<std::shared_ptr<FencedRun>> ExecuteFenced(const ValidatedRequest& request,
                                                           const ExecuteOptions& options,
                                                           FenceOptions fences) const;

 private:
  const std::shared_ptr<const PreparedModel> prepared_;
  const std::optional<Priority> priority_;
  const std::shared_ptr<ModelMeter> meter_;  // A fenced run's count may come after the model goes.
  const std::string name_;
};

}  // namespace nnhal::service
