// A model in a daemon, and every way to run it. Nothing here checks a request first.
#pragma once

#include <memory>
#include <string>

#include "client/transport/connection.h"
#include "tests/vts/harness/target.h"

namespace nnhal::vts {

// One device, through one lease.
struct ServedDevice {
  // Unimplemented unless the daemon offers `feature`, and can share memory.
  absl::Status Needs(std::string_view feature) const;
  bool Offers(CallStyle style) const;

  std::shared_ptr<Connection> connection;
  DeviceInfo info;
};

// Names a driver buffer in a request, whether or not there is one.
std::shared_ptr<DriverBuffer> BufferToken(Handle handle);

class ServedModel {
 public:
  static absl::StatusOr<std::shared_ptr<ServedModel>> Prepare(const ServedDevice& device,
                                                              const Model& model,
                                                              const PrepareOptions& options = {});

  // Takes over the handle of `model`.
  ServedModel(ServedDevice device, Handle handle, const Model& model);

  Handle handle() const { return handle_.get(); }

  // A fenced run is waited for, and so is a second one that waits for the first. A reusable
  // execution runs twice.
  absl::StatusOr<ExecutionResult> Run(const Request& request, const ExecuteOptions& options = {},
                                      CallStyle style = {});

  absl::StatusOr<BurstConnection*> Burst();

 private:
  absl::StatusOr<ExecutionResult> RunInBuffers(const Request& request,
                                               const ExecuteOptions& options, Call call);
  absl::StatusOr<ExecutionResult> RunFenced(Handle execution, const Request& request,
                                            const ExecuteOptions& options);

  const ServedDevice device_;
  Connection& connection_;
  const OwnedHandle handle_;
  std::vector<OperandInfo> outputs_;
  std::unique_ptr<BurstConnection> burst_;
};

}  // namespace nnhal::vts
