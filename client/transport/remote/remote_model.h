#pragma once

#include <memory>

#include "client/transport/remote/lasting_handle.h"
#include "hal/device.h"

namespace nnhal::remote {

class RemoteModel final : public PreparedModel {
 public:
  RemoteModel(const ModelInterface& interface, std::shared_ptr<DaemonLink> link,
              std::shared_ptr<Connection> connection, Handle handle, LastingHandle::Remake remake)
      : PreparedModel(interface),
        handle_(std::move(link), std::move(connection), handle, std::move(remake)) {}

  absl::StatusOr<ExecutionResult> Execute(const ValidatedRequest& request,
                                          const ExecuteOptions& options) const override;

  // The daemon does the waiting if it can reach the memory and the fences. Otherwise a thread of
  // this process does.
  absl::StatusOr<std::shared_ptr<FencedRun>> ExecuteFenced(const ValidatedRequest& request,
                                                           const ExecuteOptions& options,
                                                           FenceOptions fences) const override;

  // From its second run on it uses a ring, or failing that a reusable execution.
  std::unique_ptr<Burst> CreateBurst() const override;

  absl::StatusOr<ModelDescription> Describe() const override;

  const LastingHandle& handle() const { return handle_; }

 private:
  class RemoteBurst;

  absl::StatusOr<ExecutionResult> Checked(absl::StatusOr<ExecutionResult> result,
                                          const ValidatedRequest& request) const;

  const LastingHandle handle_;
};

}  // namespace nnhal::remote
