// Shared memory through which one thread of the daemon and one of a worker take turns to send a
// message. It is a burst's ring, with a socket beside it for the daemon's descriptors.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "hal/base/memory.h"
#include "proto/burst_ring.h"
#include "service/workers/wire/encoding.h"

namespace nnhal::workers {

// One end. After an error it is of no more use.
class Lane {
 public:
  // While the daemon waits, its Watch is called this often, with how often that has happened in
  // this wait. An error ends the wait.
  static constexpr std::chrono::milliseconds kTick{100};
  using Watch = std::function<absl::Status(int64_t ticks)>;

  // The daemon's end. `far_end` gets the socket for Accept.
  static absl::StatusOr<std::unique_ptr<Lane>> Create(Watch watch, UniqueFd& far_end);
  static absl::StatusOr<std::unique_ptr<Lane>> Accept(UniqueFd socket);

  Lane(const Lane&) = delete;
  Lane& operator=(const Lane&) = delete;
  ~Lane() { Close(); }

  // The next message, and a descriptor that is to go with it.
  Writer Compose() { return Writer(outgoing_); }
  void Enclose(UniqueFd fd) { enclosed_ = std::move(fd); }

  absl::Status Send();

  // `expected` is how long it is likely to take. This end polls around then, and otherwise sleeps.
  absl::StatusOr<Reader> Receive(std::chrono::nanoseconds expected);

  // What came with the last message, if anything.
  UniqueFd TakeEnclosed() { return std::move(enclosed_); }

  // Ends the waits of both ends. Any thread may call it.
  void Close();

 private:
  Lane(Sender self, std::shared_ptr<Memory> memory, const proto::BurstRing& ring, UniqueFd socket,
       Watch watch);

  void Post(std::string_view part, int64_t flags);
  absl::StatusOr<int64_t> Await(std::chrono::nanoseconds expected);  // Returns the flags.
  bool MayPoll() const;

  const Sender self_;
  const std::shared_ptr<Memory> memory_;
  proto::Slot out_;
  proto::Slot in_;
  const UniqueFd socket_;
  const Watch watch_;
  uint32_t sent_ = 0;
  uint32_t seen_ = 0;
  bool has_leave_to_poll_ = false;
  UniqueFd enclosed_;
  std::string outgoing_;
  std::string incoming_;
  std::string part_;
};

}  // namespace nnhal::workers
