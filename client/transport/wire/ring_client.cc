#include "client/transport/wire/ring_client.h"

#include <algorithm>
#include <optional>
#include <string>
#include <utility>

#include "client/transport/fork_guard.h"
#include "client/transport/wire/spills.h"
#include "hal/base/patience.h"
#include "nnhal/v1/burst.pb.h"
#include "proto/call_codec.h"

namespace nnhal::wire {
namespace {

using std::chrono::nanoseconds;

// A daemon that is killed wakes no one, so a waiting client looks this often.
constexpr nanoseconds kLivenessInterval = std::chrono::milliseconds(20);

// Whatever the daemon advises.
constexpr nanoseconds kLongestSpin = std::chrono::milliseconds(10);

class RingClient final : public BurstConnection {
 public:
  RingClient(std::shared_ptr<Connection> connection, PoolTransfer& pools, Handle model,
             Handle burst, std::shared_ptr<Memory> memory, const proto::BurstRing& ring)
      : pools_(pools),
        model_(model),
        memory_(std::move(memory)),
        connection_(std::move(connection)),
        burst_(std::in_place, connection_, burst),
        ring_(ring) {}

  absl::StatusOr<ExecutionResult> Execute(const Request& request,
                                          std::span<const int64_t> memory_ids,
                                          const ExecuteOptions& options, bool repeats) override {
    NNHAL_RETURN_IF_ERROR(CheckNotForked());
    repeats = repeats && holds_a_run_;
    if (!repeats) {
      holds_a_run_ = false;
      v1::BurstRequest message;
      EncodeOptions(*connection_, options, *message.mutable_run());
      NNHAL_RETURN_IF_ERROR(pools_.Encode(request, *message.mutable_run()->mutable_request()));
      message.mutable_memory_ids()->Add(memory_ids.begin(), memory_ids.end());
      if (!message.SerializeToString(&bytes_) || bytes_.size() > ring_.requests.capacity()) {
        return connection_->Execute(model_, request, options);
      }
      holds_a_run_ = true;
    }
    NNHAL_RETURN_IF_ERROR(RoundTrip(repeats, options.deadline.time_since_epoch().count()));
    NNHAL_ASSIGN_OR_RETURN(ExecutionResult result, proto::Decode(reply_.result(), request));
    NNHAL_RETURN_IF_ERROR(FetchSpill(*connection_, reply_.result(), result));
    return result;
  }

  absl::Status ReleaseMemory(int64_t memory_id) override {
    NNHAL_RETURN_IF_ERROR(CheckNotForked());
    v1::BurstRequest message;
    message.set_release_memory(memory_id);
    bytes_ = message.SerializeAsString();
    holds_a_run_ = false;
    return RoundTrip(/*repeats=*/false, proto::kUnset);
  }

  bool HasEnded() const override { return !burst_; }

  // The daemon closes the slot once it has left the run.
  absl::Status AwaitEnd() override { return AwaitReply(); }

 private:
  absl::Status AwaitReply() {
    return Patience::Await([this](nanoseconds longest) {
      return ring_.replies.Sleep(sequence_ - 1, std::min(longest, kLivenessInterval)) ||
             !connection_->IsAlive();
    });
  }

  absl::Status RoundTrip(bool repeats, int64_t deadline) {
    if (HasEnded()) return absl::FailedPreconditionError("the burst has ended");
    const uint32_t seen = sequence_++;
    ring_.requests.Post({sequence_, repeats, deadline}, bytes_);
    if (!ring_.replies.Spin(seen, spin_, [] { return true; })) {
      if (absl::Status waited = AwaitReply(); !waited.ok()) {
        burst_.reset();
        return waited;
      }
    }
    const proto::Slot::Envelope envelope = ring_.replies.ReadEnvelope();
    if (envelope.sequence != sequence_) {
      return MakeStatus(ErrorStatus::kDeadObject, "the daemon has left the burst");
    }
    spin_ = std::min(nanoseconds(envelope.argument), kLongestSpin);
    NNHAL_RETURN_IF_ERROR(ring_.replies.ReadBody(bytes_));
    if (!reply_.ParseFromString(bytes_)) return GeneralFailure("the daemon's reply does not parse");
    return proto::DecodeStatus(reply_.outcome());
  }

  PoolTransfer& pools_;
  const Handle model_;
  const std::shared_ptr<Memory> memory_;
  const std::shared_ptr<Connection> connection_;
  std::optional<OwnedHandle> burst_;
  proto::BurstRing ring_;
  uint32_t sequence_ = 0;
  bool holds_a_run_ = false;  // The request slot does.
  nanoseconds spin_{0};
  std::string bytes_;
  v1::BurstReply reply_;
};

}  // namespace

std::unique_ptr<BurstConnection> CreateRingClient(std::shared_ptr<Connection> connection,
                                                  PoolTransfer& pools, Handle model, Handle burst,
                                                  std::shared_ptr<Memory> memory,
                                                  const proto::BurstRing& ring) {
  return std::make_unique<RingClient>(std::move(connection), pools, model, burst, std::move(memory),
                                      ring);
}

}  // namespace nnhal::wire
