#include "service/workers/wire/lane.h"

#include <sys/mman.h>

#include <utility>

#include "hal/base/deadline.h"
#include "hal/base/spin.h"
#include "hal/base/status.h"
#include "service/workers/wire/packets.h"

namespace nnhal::workers {
namespace {

using std::chrono::nanoseconds;

constexpr int64_t kLaneBytes = 128 << 10;

// Of a worker's message. The commands of the largest graph fit.
constexpr size_t kMostMessageBytes = 128 << 20;

// Waking a thread takes up to 50 us, and a timer may be as late again.
constexpr std::chrono::microseconds kPollMargin{150};

// A message that does not fit its slot goes in parts, each of which is acknowledged.
constexpr int64_t kHasMore = 1;
constexpr int64_t kHasDescriptor = 2;
constexpr int64_t kMayPoll = 4;

absl::Status Closed() { return absl::UnavailableError("the lane is closed"); }

// An idle lane does not keep the room that its longest message took.
void Forget(std::string& message) {
  if (message.capacity() > kLaneBytes) std::string().swap(message);
  message.clear();
}

}  // namespace

Lane::Lane(Sender self, std::shared_ptr<Memory> memory, const proto::BurstRing& ring,
           UniqueFd socket, Watch watch)
    : self_(self),
      memory_(std::move(memory)),
      out_(self == Sender::kDaemon ? ring.requests : ring.replies),
      in_(self == Sender::kDaemon ? ring.replies : ring.requests),
      socket_(std::move(socket)),
      watch_(std::move(watch)) {}

absl::StatusOr<std::unique_ptr<Lane>> Lane::Create(Watch watch, UniqueFd& far_end) {
  NNHAL_ASSIGN_OR_RETURN(std::shared_ptr<Memory> memory, Memory::CreateShared(kLaneBytes));
  NNHAL_ASSIGN_OR_RETURN(const proto::BurstRing ring, proto::BurstRing::In(*memory));
  NNHAL_ASSIGN_OR_RETURN(auto sockets, MakePacketSockets());
  NNHAL_RETURN_IF_ERROR(SendPacket(sockets.first.get(), "ring", Blocking::kNo, memory->fd()));
  far_end = std::move(sockets.second);
  return std::unique_ptr<Lane>(new Lane(Sender::kDaemon, std::move(memory), ring,
                                        std::move(sockets.first), std::move(watch)));
}

absl::StatusOr<std::unique_ptr<Lane>> Lane::Accept(UniqueFd socket) {
  UniqueFd file;
  ReceivePacket(socket.get(), &file);
  NNHAL_ASSIGN_OR_RETURN(std::shared_ptr<Memory> memory,
                         Memory::MapShared(std::move(file), 0, kLaneBytes, PROT_READ | PROT_WRITE));
  NNHAL_ASSIGN_OR_RETURN(const proto::BurstRing ring, proto::BurstRing::In(*memory));
  return std::unique_ptr<Lane>(
      new Lane(Sender::kWorker, std::move(memory), ring, std::move(socket), nullptr));
}

absl::Status Lane::Send() {
  int64_t flags = 0;
  if (const UniqueFd fd = TakeEnclosed(); fd.valid() && self_ == Sender::kDaemon) {
    NNHAL_RETURN_IF_ERROR(SendPacket(socket_.get(), "fd", Blocking::kNo, fd.get()));
    flags = kHasDescriptor;
  }
  std::string_view rest = outgoing_;
  for (; rest.size() > out_.capacity(); rest.remove_prefix(out_.capacity())) {
    Post(rest.substr(0, out_.capacity()), kHasMore);
    NNHAL_RETURN_IF_ERROR(Await(nanoseconds(0)).status());
  }
  Post(rest, flags);
  Forget(outgoing_);
  Forget(incoming_);
  return absl::OkStatus();
}

absl::StatusOr<Reader> Lane::Receive(nanoseconds expected) {
  NNHAL_ASSIGN_OR_RETURN(int64_t flags, Await(expected));
  NNHAL_RETURN_IF_ERROR(in_.ReadBody(incoming_));
  for (size_t parts = 1; (flags & kHasMore) != 0; ++parts) {
    const bool is_too_long = self_ == Sender::kDaemon && incoming_.size() > kMostMessageBytes;
    if (is_too_long || incoming_.size() != parts * in_.capacity()) {
      return GeneralFailure("it sent a message that has no end");
    }
    Post("", 0);
    NNHAL_ASSIGN_OR_RETURN(flags, Await(nanoseconds(0)));
    NNHAL_RETURN_IF_ERROR(in_.ReadBody(part_));
    incoming_ += part_;
  }
  if (self_ == Sender::kDaemon) return Reader(incoming_, Sender::kWorker);
  if ((flags & kHasDescriptor) != 0) ReceivePacket(socket_.get(), &enclosed_);
  return Reader(incoming_, Sender::kDaemon);
}

void Lane::Close() {
  out_.Close();
  in_.Close();
}

void Lane::Post(std::string_view part, int64_t flags) {
  out_.Post({.sequence = ++sent_, .argument = flags | (MayPoll() ? kMayPoll : 0)}, part);
}

absl::StatusOr<int64_t> Lane::Await(nanoseconds expected) {
  const auto may_poll = [this] { return MayPoll(); };
  bool has_arrived = false;
  if (expected < kTick && MayPoll()) {
    has_arrived =
        (expected > 2 * kPollMargin && in_.Sleep(seen_, expected - kPollMargin)) ||
        in_.Spin(seen_, std::min<nanoseconds>(expected, kPollMargin) + 2 * kPollMargin, may_poll);
  }
  for (int64_t ticks = 1; !has_arrived; ++ticks) {
    const Deadline tick = watch_ ? DeadlineAfter(kTick) : kNoDeadline;
    while (!has_arrived && !HasPassed(tick)) has_arrived = in_.Sleep(seen_, TimeUntil(tick));
    if (!has_arrived) NNHAL_RETURN_IF_ERROR(watch_(ticks));
  }
  const proto::Slot::Envelope envelope = in_.ReadEnvelope();
  if (in_.closed()) return Closed();
  seen_ = envelope.sequence;
  has_leave_to_poll_ = (envelope.argument & kMayPoll) != 0;
  return envelope.argument;
}

// Only the daemon knows whether another device needs the CPUs.
bool Lane::MayPoll() const {
  if (self_ == Sender::kWorker) return has_leave_to_poll_;
  static const bool kHasSpareTime = AvailableCpus() > 1 && !IsCpuTimeRationed();
  return kHasSpareTime && busy_devices <= 1;
}

}  // namespace nnhal::workers
