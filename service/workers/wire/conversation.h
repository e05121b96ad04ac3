// Calls over a lane. Whoever is asked may ask in turn before it replies, as functions would.
//
// A server is an object with a method `StatusOr<Call::Reply> Answer(Call&)` for each call that it
// takes. A message is a call's index in call::All and the call, or kReply, a status and a reply.
#pragma once

#include <chrono>
#include <new>
#include <utility>

#include "hal/base/checkpoint.h"
#include "hal/base/deadline.h"
#include "hal/base/status.h"
#include "service/workers/wire/calls.h"
#include "service/workers/wire/lane.h"

namespace nnhal::workers {

class Conversation {
 public:
  explicit Conversation(Lane& lane) : lane_(lane) {}

  // Returns the other end's answer, or else the error that has broken the conversation. Meanwhile
  // `server` answers the calls that come back.
  template <typename Call, typename Server>
  absl::StatusOr<typename Call::Reply> Ask(const Call& call, Server& server,
                                           std::chrono::nanoseconds expected = {}) {
    lane_.Compose().Put(call::All::IndexOf<Call>(), call);
    while (true) {
      NNHAL_RETURN_IF_ERROR(Send());
      NNHAL_ASSIGN_OR_RETURN(Reader in, Receive(std::exchange(expected, {})));
      if (const int index = in.Take<int>(); index != kReply) {
        Dispatch(index, in, server);
        continue;
      }
      absl::Status status;
      typename Call::Reply reply{};
      in.Get(status);
      if (status.ok()) in.Get(reply);
      if (!in.is_done()) return Break(Nonsense());
      if (!status.ok()) return status;
      return reply;
    }
  }

  template <typename Call>
  absl::StatusOr<typename Call::Reply> Ask(const Call& call) {
    NoServer none;
    return Ask(call, none);
  }

  // Answers the next call, and returns how long it waited for that.
  template <typename Server>
  absl::StatusOr<std::chrono::nanoseconds> Serve(Server& server,
                                                 std::chrono::nanoseconds expected) {
    const BootClock::time_point start = BootClock::now();
    NNHAL_ASSIGN_OR_RETURN(Reader in, Receive(expected));
    const std::chrono::nanoseconds waited = BootClock::now() - start;
    Dispatch(in.Take<int>(), in, server);
    NNHAL_RETURN_IF_ERROR(Send());
    return waited;
  }

  // For a message that parses, but that no sound peer would send.
  absl::Status Break(absl::Status reason) {
    failure_.Update(std::move(reason));
    return failure_;
  }

  const absl::Status& failure() const { return failure_; }

  // Why a server's work was abandoned at a checkpoint, if it was. The other end got an error.
  const absl::Status& abandonment() const { return abandonment_; }

  Lane& lane() { return lane_; }

  struct NoServer {};

 private:
  static constexpr int kReply = -1;

  static absl::Status Nonsense() { return GeneralFailure("it sent a message that makes no sense"); }

  absl::Status Send() { return failure_.ok() ? Break(lane_.Send()) : failure_; }

  absl::StatusOr<Reader> Receive(std::chrono::nanoseconds expected) {
    absl::StatusOr<Reader> in = lane_.Receive(expected);
    if (!in.ok()) return Break(in.status());
    return in;
  }

  // Composes the reply, or breaks the conversation.
  template <typename Server>
  void Dispatch(int index, Reader& in, Server& server) {
    bool is_answered = false;
    call::All::With(index, [&]<typename Call>() { is_answered = TryToAnswer<Call>(in, server); });
    if (!is_answered) Break(Nonsense()).IgnoreError();
  }

  template <typename Call, typename Server>
  bool TryToAnswer([[maybe_unused]] Reader& in, [[maybe_unused]] Server& server) {
    if constexpr (requires(Call& call) { server.Answer(call); }) {
      Call call = in.Take<Call>();
      if (!in.is_done()) return false;
      Reply<Call>([&] { return server.Answer(call); });
      return true;
    }
    return false;
  }

  // The other end waits, so no exception may pass.
  template <typename Call, typename Answer>
  void Reply(const Answer& answer) {
    absl::StatusOr<typename Call::Reply> reply;
    try {
      reply = answer();
    } catch (const Abandoned& abandoned) {
      reply = abandonment_ = abandoned.reason;
    } catch (const std::bad_alloc&) {
      reply = absl::ResourceExhaustedError("there is not enough memory");
    }
    Writer out = lane_.Compose();
    out.Put(kReply, reply.status());
    if (reply.ok()) out.Put(*reply);
  }

  Lane& lane_;
  absl::Status failure_;
  absl::Status abandonment_;
};

}  // namespace nnhal::workers
