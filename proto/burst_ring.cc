#include "proto/burst_ring.h"

#include <linux/futex.h>
#include <sched.h>
#include <sys/syscall.h>

#include <algorithm>
#include <atomic>
#include <cstring>

#include "hal/base/deadline.h"
#include "hal/base/spin.h"
#include "hal/base/status.h"
#include "hal/limits.h"

namespace nnhal::proto {
namespace {

constexpr auto kRelaxed = std::memory_order_relaxed;
constexpr int64_t kCacheLineBytes = 64;

// Not the private form: the word is shared between processes.
void Futex(std::atomic<uint32_t>& word, int operation, uint32_t value, const timespec* timeout) {
  syscall(SYS_futex, &word, operation, value, timeout, nullptr, 0);
}

}  // namespace

// A short body shares the header's cache line.
struct Slot::Header {
  std::atomic<uint32_t> sequence;
  std::atomic<uint32_t> size;
  std::atomic<int64_t> argument;
  std::atomic<uint8_t> repeats;
  std::atomic<uint8_t> reader_sleeps;
  std::atomic<uint8_t> closed;
  std::atomic<int32_t> writer_cpu;  // Counted from 1, so that 0 says nothing.
};

Slot::Slot(std::span<std::byte> bytes)
    : header_(*reinterpret_cast<Header*>(bytes.data())), body_(bytes.subspan(sizeof(Header))) {
  static_assert(sizeof(Header) == 24 && std::atomic<int64_t>::is_always_lock_free);
}

void Slot::Post(const Envelope& envelope, std::string_view body) {
  if (!envelope.repeats) {
    std::memcpy(body_.data(), body.data(), body.size());
    header_.size.store(body.size(), kRelaxed);
  }
  header_.repeats.store(envelope.repeats ? 1 : 0, kRelaxed);
  header_.argument.store(envelope.argument, kRelaxed);
  header_.writer_cpu.store(sched_getcpu() + 1, kRelaxed);
  // The reader raises its flag and then looks at the sequence, so one of us sees the other's write.
  header_.sequence = envelope.sequence;
  if (header_.reader_sleeps != 0) Futex(header_.sequence, FUTEX_WAKE, INT32_MAX, nullptr);
}

void Slot::Close() {
  header_.closed = 1;
  header_.sequence += 1U << 31;  // A reader on its way to sleep must find the word changed.
  Futex(header_.sequence, FUTEX_WAKE, INT32_MAX, nullptr);
}

bool Slot::closed() const { return header_.closed != 0; }

bool Slot::WriterHasThisCpu() const {
  const int cpu = sched_getcpu();
  return cpu >= 0 && header_.writer_cpu.load(kRelaxed) == cpu + 1;
}

bool Slot::Spin(uint32_t seen, std::chrono::nanoseconds longest,
                absl::FunctionRef<bool()> is_worthwhile) {
  if (longest.count() <= 0 || !is_worthwhile()) return false;
  // A writer that needs this CPU gets it soonest if we sleep, and may then wake us on another.
  if (WriterHasThisCpu()) return false;
  if (spins_to_skip_ > 0) {
    --spins_to_skip_;
    return false;
  }
  // Yielding takes longer than a small run, so the first stretch outlasts one.
  constexpr int kFirstPolls = 512;
  const auto has_arrived = [&] { return header_.sequence != seen; };
  bool arrived = PollThenYield(has_arrived, kFirstPolls);
  const Deadline end = arrived ? Deadline() : DeadlineAfter(longest);
  while (!arrived && !HasPassed(end)) {
    if (!is_worthwhile()) return false;
    arrived = PollThenYield(has_arrived);
  }
  // A hypervisor may put two CPUs on one core, and then each spin only holds up the other end.
  constexpr int kMostSkipped = 63;
  spins_to_skip_ = arrived ? 0 : next_skip_;
  next_skip_ = arrived ? 0 : std::min(2 * next_skip_ + 1, kMostSkipped);
  return arrived;
}

bool Slot::Sleep(uint32_t seen, std::chrono::nanoseconds longest) {
  const timespec timeout = ToTimespec(longest);
  header_.reader_sleeps = 1;
  if (header_.sequence == seen && !closed()) Futex(header_.sequence, FUTEX_WAIT, seen, &timeout);
  header_.reader_sleeps.store(0, kRelaxed);
  return header_.sequence != seen || closed();
}

Slot::Envelope Slot::ReadEnvelope() const {
  return {header_.sequence, header_.repeats.load(kRelaxed) != 0, header_.argument.load(kRelaxed)};
}

absl::Status Slot::ReadBody(std::string& body) const {
  const uint32_t size = header_.size.load(kRelaxed);
  if (size > capacity()) {
    return InvalidArgument("a message of ", size, " bytes does not fit a slot of ", capacity());
  }
  body.assign(reinterpret_cast<const char*>(body_.data()), size);
  return absl::OkStatus();
}

absl::StatusOr<BurstRing> BurstRing::In(const Memory& memory) {
  if (memory.fd() < 0 || memory.is_dma_buf() || !memory.readable() || !memory.writable()) {
    return InvalidArgument("a ring must be a readable and writable memfd");
  }
  if (memory.size() < kLeastBytes || memory.size() > kMaxRingBytes ||
      memory.size() % (2 * kCacheLineBytes) != 0 || memory.file_offset() % kCacheLineBytes != 0) {
    return InvalidArgument("a ring must be ", kLeastBytes, " to ", kMaxRingBytes,
                           " bytes, in two halves aligned to ", kCacheLineBytes);
  }
  const std::span<std::byte> bytes(memory.data(), memory.size());
  return BurstRing{Slot(bytes.first(bytes.size() / 2)), Slot(bytes.last(bytes.size() / 2))};
}

}  // namespace nnhal::proto
