// The shared memory that a burst's requests and replies go through. A burst runs one execution at a
// time, so the ring has one slot each way.
//
// The other end may write anything at any moment. So each field is read once, and a message is
// copied out before it is looked at.
#pragma once

#include <chrono>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "hal/base/memory.h"

namespace nnhal::proto {

// One direction, with one thread at each end.
class Slot {
 public:
  struct Envelope {
    uint32_t sequence = 0;  // Differs from that of the message before.
    bool repeats = false;   // The body is that of the message before, and was not written again.
    int64_t argument = 0;   // A request's deadline, or for how long the client should spin.
  };

  explicit Slot(std::span<std::byte> bytes);

  size_t capacity() const { return body_.size(); }

  // `body` fits, and is ignored if the message repeats.
  void Post(const Envelope& envelope, std::string_view body);

  // Says that no more will come, and wakes the reader. Either end, and any thread, may call it.
  void Close();
  bool closed() const;

  // Whether the writer, by its own word, last posted from the calling thread's CPU.
  bool WriterHasThisCpu() const;

  // Both say whether a message other than `seen` is there, or the slot is closed.
  bool Spin(uint32_t seen, std::chrono::nanoseconds longest,
            absl::FunctionRef<bool()> is_worthwhile);
  bool Sleep(uint32_t seen, std::chrono::nanoseconds longest);

  Envelope ReadEnvelope() const;
  absl::Status ReadBody(std::string& body) const;

 private:
  struct Header;

  Header& header_;
  std::span<std::byte> body_;
  int spins_to_skip_ = 0;
  int next_skip_ = 0;
};

struct BurstRing {
  static constexpr int64_t kLeastBytes = 8 << 10;

  // The two halves of `memory`, which starts as zeros and outlives the result.
  static absl::StatusOr<BurstRing> In(const Memory& memory);

  Slot requests;
  Slot replies;
};

}  // namespace nnhal::proto
