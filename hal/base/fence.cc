#include "hal/base/fence.h"

#include <fcntl.h>
#include <linux/sync_file.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#include <algorithm>
#include <filesystem>
#include <utility>
#include <vector>

#include "hal/base/status.h"

namespace nnhal {
namespace {

absl::Status InChildError() {
  return absl::FailedPreconditionError("a forked child cannot use its parent's fence");
}

absl::StatusOr<UniqueFd> Duplicate(const UniqueFd& fence) {
  UniqueFd copy(fcntl(fence.get(), F_DUPFD_CLOEXEC, 0));
  if (!copy.valid()) return SystemError("cannot export a fence");
  return copy;
}

// A sync file becomes readable on an error too, and only its status tells. A pipe has no status.
absl::Status OutcomeOf(const pollfd& ready) {
  sync_file_info info = {};
  const bool failed = (ready.revents & POLLIN) == 0 ||
                      (ioctl(ready.fd, SYNC_IOC_FILE_INFO, &info) == 0 && info.status < 0);
  return failed ? GeneralFailure("a fence is in error") : absl::OkStatus();
}

class ImportedFence final : public SyncFence {
 public:
  explicit ImportedFence(UniqueFd fd) : fd_(std::move(fd)) {}

  std::optional<absl::Status> Poll() const override { return PollFor(0); }
  absl::Status Wait() const override { return *PollFor(-1); }
  absl::StatusOr<UniqueFd> Export() const override { return Duplicate(fd_); }

 private:
  std::optional<absl::Status> PollFor(int milliseconds) const {
    pollfd watched = {fd_.get(), POLLIN};
    const int ready = TEMP_FAILURE_RETRY(poll(&watched, 1, milliseconds));
    if (ready == 0) return std::nullopt;
    return ready < 0 ? SystemError("cannot wait for a fence") : OutcomeOf(watched);
  }

  const UniqueFd fd_;
};

}  // namespace

void Fence::Signal(absl::Status outcome) {
  if (process_.InChild()) return;
  // Notifying under the lock keeps a waiter from destroying the fence in the middle of the call.
  const std::scoped_lock lock(mutex_);
  if (outcome_) return;
  outcome_ = std::move(outcome);
  SettlePipe();
  signalled_.notify_all();
}

// The caller holds the lock.
void Fence::SettlePipe() const {
  if (!outcome_ || !write_end_) return;
  // If the write fails, the fence reads as an error, which is the safe side.
  if (outcome_->ok()) std::ignore = write(write_end_->get(), "", 1);
  write_end_.reset();
}

std::optional<absl::Status> Fence::Poll() const {
  if (process_.InChild()) return InChildError();
  const std::scoped_lock lock(mutex_);
  return outcome_;
}

absl::Status Fence::Wait() const {
  if (process_.InChild()) return InChildError();
  std::unique_lock lock(mutex_);
  signalled_.wait(lock, [this] { return outcome_.has_value(); });
  return *outcome_;
}

absl::StatusOr<UniqueFd> Fence::Export() const {
  if (process_.InChild()) return InChildError();
  const std::scoped_lock lock(mutex_);
  if (!read_end_.valid()) {
    // Non-blocking, since a holder could reopen the pipe and fill it.
    int ends[2];
    if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) != 0) return SystemError("cannot export a fence");
    read_end_ = UniqueFd(ends[0]);
    write_end_.emplace(UniqueFd(ends[1]));
    SettlePipe();
  }
  return Duplicate(read_end_);
}

absl::StatusOr<std::shared_ptr<const SyncFence>> ImportFence(UniqueFd fd) {
  if (!fd.valid()) return InvalidArgument("a fence needs an open descriptor");
  // Polling or querying any other kind of file would run that file's own driver.
  const bool is_pipe = fcntl(fd.get(), F_GETPIPE_SZ) > 0;
  std::error_code ignored;
  if (is_pipe ? (fcntl(fd.get(), F_GETFL) & O_ACCMODE) != O_RDONLY
              : std::filesystem::read_symlink(Text("/proc/self/fd/", fd.get()), ignored) !=
                    "anon_inode:sync_file") {
    return InvalidArgument("a fence must be the read end of a pipe, or a sync file");
  }
  return std::make_shared<ImportedFence>(std::move(fd));
}

absl::Status WaitForAll(std::span<const UniqueFd> fences, Deadline deadline,
                        const std::stop_token& cancellation) {
  if (fences.empty()) return absl::OkStatus();
  const UniqueFd cancelled(eventfd(0, EFD_CLOEXEC));
  if (!cancelled.valid()) return SystemError("cannot wait for a fence");
  const std::stop_callback on_cancel(cancellation, [&] { eventfd_write(cancelled.get(), 1); });

  std::vector<pollfd> watched = {{cancelled.get(), POLLIN}};
  for (const UniqueFd& fence : fences) watched.push_back({fence.get(), POLLIN});
  while (watched.size() > 1) {
    const timespec timeout = ToTimespec(TimeUntil(deadline));
    const int ready = ppoll(watched.data(), watched.size(), &timeout, nullptr);
    if (ready < 0 && errno != EINTR) return SystemError("cannot wait for a fence");
    if (ready == 0 && HasPassed(deadline)) {
      return absl::DeadlineExceededError("the deadline passed while waiting for a fence");
    }
    if (ready <= 0) continue;
    if (watched[0].revents != 0) return absl::CancelledError("the wait was cancelled");
    for (const pollfd& fence : watched) {
      if (fence.revents != 0) NNHAL_RETURN_IF_ERROR(OutcomeOf(fence));
    }
    std::erase_if(watched, [](const pollfd& fence) { return fence.revents != 0; });
  }
  return absl::OkStatus();
}

}  // namespace nnhal
