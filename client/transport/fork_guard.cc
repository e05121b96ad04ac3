#include "client/transport/fork_guard.h"

#include <atomic>

#include "hal/base/fork.h"

namespace nnhal {
namespace {

std::atomic<const ForkDetector*> connected_process = nullptr;

}  // namespace

absl::Status CheckNotForked() {
  const ForkDetector* process = connected_process;
  if (process == nullptr || !process->InChild()) return absl::OkStatus();
  return absl::FailedPreconditionError(
      "nnhal cannot be used in a child that was forked after its parent connected; fork first, or "
      "exec");
}

void NoteFirstConnection() {
  static const ForkDetector process;
  connected_process = &process;
}

}  // namespace nnhal
