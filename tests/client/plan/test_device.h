// A real driver over a real backend, made to support less, to state other figures, or to fail.
#pragma once

#include <functional>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "hal/backend.h"
#include "hal/device.h"

namespace nnhal {

// Set its fields before it is used.
class TestDevice final : public Device {
 public:
  // It supports everything, on the reference backend unless `backend` is given.
  TestDevice(std::string name, float figure, std::shared_ptr<Backend> backend = nullptr);

  const DeviceInfo& info() const override { return stated; }
  absl::StatusOr<std::vector<OperationSupport>> GetSupportedOperations(
      const ValidatedModel& model, const PrepareOptions& options) const override;
  absl::StatusOr<std::shared_ptr<PreparedModel>> Prepare(
      const ValidatedModel& model, const PrepareOptions& options) const override;
  absl::StatusOr<std::shared_ptr<DriverBuffer>> Allocate(
      const ValidatedAllocation& allocation) const override {
    return driver_->Allocate(allocation);
  }

  DeviceInfo stated;
  std::set<OperationType> only;      // If it is not empty, all that it supports.
  std::set<OperationType> together;  // A group: it supports these only in a model that has all.
  absl::Status query_outcome;
  absl::Status prepare_outcome;

  // Called before each submission, which fails if this does.
  const std::shared_ptr<std::function<absl::Status()>> on_submit =
      std::make_shared<std::function<absl::Status()>>([] { return absl::OkStatus(); });

  // Sees the token of each prepare call, or an empty one.
  std::function<void(const std::string&)> on_prepare = [](const std::string&) {};

 private:
  bool Allows(const Model& model, const Subgraph& subgraph, const Operation& operation) const;

  std::shared_ptr<Device> driver_;
};

}  // namespace nnhal
