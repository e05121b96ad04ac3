#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <string>
#include <thread>

#include "hal/base/cpu_placement.h"
#include "nnhal/v1/burst.pb.h"
#include "proto/burst_ring.h"
#include "service/tenancy/lease.h"

namespace nnhal::service {

// A thread that answers the requests in one ring. They are validated like any others, except that
// one which repeats the last is not decoded again.
class BurstServer {
 public:
  // `lease` outlives the result.
  static absl::StatusOr<std::shared_ptr<BurstServer>> Start(
      Lease& lease, std::shared_ptr<const ServedModel> model, std::shared_ptr<const Memory> ring);

  // Cancels the run in flight, waits for it, and closes the ring.
  ~BurstServer();

 private:
  BurstServer(Lease& lease, std::shared_ptr<const ServedModel> model,
              std::shared_ptr<const Memory> memory, proto::BurstRing ring);

  void Serve(const std::stop_token& stop);
  bool AwaitRequest(uint32_t seen);
  void Reply(const proto::Slot::Envelope& request, const std::stop_token& stop);
  absl::Status Answer(const proto::Slot::Envelope& request, const std::stop_token& stop);
  absl::Status ReadRequest();
  std::chrono::nanoseconds SpinAdvice() const;

  Lease& lease_;
  const std::shared_ptr<const ServedModel> model_;
  const std::shared_ptr<const Memory> memory_;
  proto::BurstRing ring_;
  const bool leaves_a_cpu_free_;  // The device does, even with all its helpers at work.
  const bool has_several_cpus_;

  // These belong to the thread.
  Charge request_bytes_;  // For the last one that was read.
  std::optional<ReusableExecution> last_run_;
  uint64_t release_count_ = 0;  // The lease's, when that was decoded.
  std::chrono::nanoseconds typical_run_{0};
  bool came_back_soon_ = false;  // The client did, after the last reply.
  IdleCpuSeeker placement_;
  std::string bytes_;
  v1::BurstReply reply_;

  std::jthread thread_;
};

}  // namespace nnhal::service
