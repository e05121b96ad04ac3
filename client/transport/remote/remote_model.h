#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <vector>

#include "client/transport/remote/lasting_handle.h"
#include "hal/device.h"

namespace nnhal::remote {

class RemoteModel final : public PreparedModel {
 public:
  RemoteModel(const ModelInterface& interface, const std::shared_ptr<DaemonLink>& link,
              std::shared_ptr<const MortalHandle> first, LastingHandle::Remake remake)
      : PreparedModel(interface), handle_(link, std::move(first), std::move(remake)) {}

  absl::StatusOr<ExecutionResult> Execute(const ValidatedRequest& request,
                                          const ExecuteOptions& options) const override;

  // The daemon does the waiting if it can reach the memory and the fences, and the run cannot be
  // given up. Otherwise a thread of this process does.
  absl::StatusOr<std::shared_ptr<FencedRun>> ExecuteFenced(const ValidatedRequest& request,
                                                           const ExecuteOptions& options,
                                                           FenceOptions fences) const override;

  // From its second run on it uses a ring, or failing that a reusable execution.
  std::unique_ptr<Burst> CreateBurst() const override;

  absl::StatusOr<ModelDescription> Describe() const override;

  const LastingHandle& handle() const { return handle_; }

 private:
  class RemoteBurst;

  // Null if the daemon cannot do the waiting.
  static absl::StatusOr<std::shared_ptr<FencedRun>> StartInDaemon(const OwnedHandle& model,
                                                                  const Request& request,
                                                                  const ExecuteOptions& options,
                                                                  const FenceOptions& fences);

  absl::StatusOr<ExecutionResult> Checked(absl::StatusOr<ExecutionResult> result,
                                          const ValidatedRequest& request) const;

  // A run in the caller's memory is given up only when its thread is interrupted. Later runs wait
  // until the daemon has left it.
  void NoteInterrupted(std::shared_ptr<BurstConnection> ended) const;
  absl::Status AwaitInterrupted() const;

  const LastingHandle handle_;
  mutable std::mutex mutex_;
  mutable std::vector<std::shared_ptr<BurstConnection>> interrupted_;
  mutable std::atomic<bool> has_interrupted_ = false;
};

}  // namespace nnhal::remote
