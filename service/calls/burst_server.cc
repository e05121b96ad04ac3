#include "service/calls/burst_server.h"

#include <pthread.h>

#include <algorithm>
#include <new>
#include <tuple>
#include <utility>

#include "hal/base/spin.h"
#include "hal/base/thread.h"
#include "proto/call_codec.h"
#include "service/calls/charged_parse.h"
#include "service/calls/run_decoding.h"

namespace nnhal::service {
namespace {

using std::chrono::microseconds;
using std::chrono::nanoseconds;

// Waking a thread on another core takes about 50 us, and spinning takes a core. So the client spins
// through a run that is too short to use the other cores, or through a longer one if a core is
// spare. The daemon spins for a client that calls back to back.
constexpr microseconds kShortRun{50};
constexpr microseconds kLongestRunToSpinFor{2000};
constexpr microseconds kSpinBetweenRuns{150};

// The client can keep a wake-up from arriving, so no sleep is for ever.
constexpr std::chrono::seconds kLongestSleep{1};

absl::Status CheckMemoryId(int64_t id) {
  return id >= -1 ? absl::OkStatus() : InvalidArgument("a memory identifier is below -1: ", id);
}

}  // namespace

absl::StatusOr<std::shared_ptr<BurstServer>> BurstServer::Start(
    Lease& lease, std::shared_ptr<const ServedModel> model, std::shared_ptr<const Memory> ring) {
  NNHAL_ASSIGN_OR_RETURN(const proto::BurstRing slots, proto::BurstRing::In(*ring));
  std::shared_ptr<BurstServer> server(
      new BurstServer(lease, std::move(model), std::move(ring), slots));
  NNHAL_ASSIGN_OR_RETURN(
      server->thread_,
      StartThread([self = server.get()](const std::stop_token& stop) { self->Serve(stop); }));
  return server;
}

BurstServer::BurstServer(Lease& lease, std::shared_ptr<const ServedModel> model,
                         std::shared_ptr<const Memory> memory, proto::BurstRing ring)
    : lease_(lease),
      model_(std::move(model)),
      memory_(std::move(memory)),
      ring_(ring),
      leaves_a_cpu_free_(model_->prepared().host_threads() < AvailableCpus()),
      has_several_cpus_(AvailableCpus() > 1) {}

BurstServer::~BurstServer() {
  thread_.request_stop();
  ring_.requests.Close();
}

void BurstServer::Serve(const std::stop_token& stop) {
  pthread_setname_np(pthread_self(), "nnhal-burst");
  for (uint32_t seen = 0; !stop.stop_requested();) {
    if (!AwaitRequest(seen)) {
      last_run_.reset();  // It keeps pools mapped that may have been released.
      continue;
    }
    const proto::Slot::Envelope request = ring_.requests.ReadEnvelope();
    if (ring_.requests.closed()) break;
    seen = request.sequence;
    Reply(request, stop);
  }
  last_run_.reset();
  ring_.replies.Close();
}

bool BurstServer::AwaitRequest(uint32_t seen) {
  const auto start = BootClock::now();
  if (came_back_soon_ && !IsCpuTimeRationed() &&
      ring_.requests.Spin(seen, kSpinBetweenRuns, [] { return busy_devices == 0; })) {
    return true;
  }
  const bool arrived = ring_.requests.Sleep(seen, kLongestSleep);
  came_back_soon_ = BootClock::now() - start < 2 * kSpinBetweenRuns;
  return arrived;
}

void BurstServer::Reply(const proto::Slot::Envelope& request, const std::stop_token& stop) {
  reply_.Clear();
  absl::Status status;
  try {
    status = Answer(request, stop);
  } catch (const std::bad_alloc&) {
    status = absl::ResourceExhaustedError("the daemon is out of memory");
  }
  if (stop.stop_requested()) return;  // The client finds the ring closed.
  if (status.ok() && reply_.ByteSizeLong() > ring_.replies.capacity()) {
    status = OverLimit("the reply does not fit the ring");
  }
  if (!status.ok()) {
    reply_.Clear();
    proto::EncodeStatus(status, *reply_.mutable_outcome());
  }
  std::ignore = reply_.SerializeToString(&bytes_);  // It fails only beyond 2 GiB.
  const nanoseconds advice = SpinAdvice();
  // On one CPU neither end can spin, and each run then takes two switches between them.
  if (advice.count() > 0 && came_back_soon_ && !IsCpuTimeRationed() &&
      ring_.requests.WriterHasThisCpu()) {
    placement_.MoveIfOneIsIdle();
  }
  ring_.replies.Post({.sequence = request.sequence, .argument = advice.count()}, bytes_);
}

absl::Status BurstServer::Answer(const proto::Slot::Envelope& request,
                                 const std::stop_token& stop) {
  if (!request.repeats || !last_run_ || release_count_ != lease_.release_count()) {
    NNHAL_RETURN_IF_ERROR(ReadRequest());
    if (!last_run_) return absl::OkStatus();
    last_run_->options.cancellation = stop;
  }
  NNHAL_ASSIGN_OR_RETURN(const Charge work, lease_.owner().Take(Resource::kQueuedWork));
  last_run_->options.deadline = proto::DecodeDeadline(request.argument);
  nanoseconds duration{0};
  NNHAL_ASSIGN_OR_RETURN(const ExecutionResult result,
                         model_->Execute(last_run_->request, last_run_->options, &duration));
  // It rises slowly, since one long run may only have waited for its turn.
  typical_run_ = std::min(duration, 2 * typical_run_ + kShortRun);
  return EncodeResult(result, *last_run_, lease_, *reply_.mutable_result());
}

// Leaves no run if the message only releases a memory. Pools are mapped once, under their handles,
// so the last run is all that a burst has to let go of.
absl::Status BurstServer::ReadRequest() {
  last_run_.reset();
  release_count_ = lease_.release_count();
  NNHAL_RETURN_IF_ERROR(ring_.requests.ReadBody(bytes_));
  v1::BurstRequest message;
  request_bytes_ = Charge();
  NNHAL_ASSIGN_OR_RETURN(
      request_bytes_, ParseCharged(bytes_, message, (*lease_.owner().account)[Resource::kMemory]));
  if (message.has_release_memory()) return CheckMemoryId(message.release_memory());
  if (const int pools = message.run().request().pools_size(); message.memory_ids_size() != pools) {
    return InvalidArgument("got ", Counted(message.memory_ids_size(), "memory identifier"), " for ",
                           Counted(pools, "pool"));
  }
  for (const int64_t id : message.memory_ids()) NNHAL_RETURN_IF_ERROR(CheckMemoryId(id));
  NNHAL_ASSIGN_OR_RETURN(last_run_, DecodeRun(message.run(), lease_, model_, BytePools::kRefused));
  return absl::OkStatus();
}

nanoseconds BurstServer::SpinAdvice() const {
  const bool cpu_is_free = leaves_a_cpu_free_ || (awake_helpers == 0 && has_several_cpus_);
  const nanoseconds longest = cpu_is_free ? kLongestRunToSpinFor : kShortRun;
  if (busy_devices > 0 || typical_run_ > longest) return nanoseconds(0);
  return 2 * typical_run_ + kSpinBetweenRuns;
}

}  // namespace nnhal::service
