#include "client/transport/remote/remote_run.h"

#include <algorithm>
#include <utility>

#include "client/transport/fork_guard.h"
#include "hal/base/thread.h"

namespace nnhal::remote {
namespace {

class RemoteRun final : public FencedRun, public std::enable_shared_from_this<RemoteRun> {
 public:
  RemoteRun(std::shared_ptr<Connection> connection, Handle fence)
      : handle_(std::move(connection), fence) {}

  const OwnedHandle& handle() const { return handle_; }

  std::optional<absl::Status> Poll() const override { return Ask(/*block=*/false); }
  absl::Status Wait() const override { return *Ask(/*block=*/true); }

  absl::StatusOr<UniqueFd> Export() const override {
    if (known_.Poll()) return known_.Export();
    if (handle_.connection()->IsLocal()) return handle_.connection()->ExportFence(handle_.get());
    NNHAL_ASSIGN_OR_RETURN(std::jthread relay, StartThread([self = shared_from_this()] {
                             self->known_.Signal(self->Wait());
                           }));
    relay.detach();
    return known_.Export();
  }

  absl::StatusOr<std::optional<FencedTiming>> GetInfo() const override {
    return handle_.connection()->GetExecutionInfo(handle_.get());
  }

 private:
  std::optional<absl::Status> Ask(bool block) const {
    if (std::optional<absl::Status> outcome = known_.Poll()) return outcome;
    absl::StatusOr<std::optional<absl::Status>> answer =
        handle_.connection()->WaitFence(handle_.get(), block);
    if (!answer.ok()) return answer.status();
    if (*answer) known_.Signal(**answer);
    return *std::move(answer);
  }

  const OwnedHandle handle_;
  mutable Fence known_;  // Signalled once the daemon has told the outcome.
};

}  // namespace

std::shared_ptr<FencedRun> CreateRun(std::shared_ptr<Connection> connection, Handle fence) {
  return std::make_shared<RemoteRun>(std::move(connection), fence);
}

std::optional<Handle> HandleOfRun(const SyncFence& fence, const Connection& connection) {
  const auto* run = dynamic_cast<const RemoteRun*>(&fence);
  if (run == nullptr || run->handle().connection().get() != &connection) return std::nullopt;
  return run->handle().get();
}

FencedWork WorkOfThisProcess(const Request& request, decltype(FencedWork::run) run) {
  const bool writes_a_buffer = std::ranges::any_of(request.outputs, [&](const auto& output) {
    return !output.has_no_value && request.pools[output.location.pool_index].buffer != nullptr;
  });
  FencedWork work = {std::move(run)};
  if (writes_a_buffer) {
    work.abandon = [late = work.run] { late({.deadline = Deadline()}).IgnoreError(); };
  }
  return work;
}

}  // namespace nnhal::remote
