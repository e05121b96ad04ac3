// The large buffers of one device, which runs borrow: arenas, and the tensors between segments.
#pragma once

#include <chrono>
#include <cstdint>
#include <list>
#include <memory>
#include <mutex>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "hal/backend.h"
#include "hal/base/janitor.h"
#include "hal/base/unique_id.h"
#include "hal/device/options.h"

namespace nnhal::driver {

// Whether the host will write or read a buffer. See Backend::AllocateStaged.
enum class Staging : uint8_t { kNone, kForHost };

// When a run may take over the idle buffer of another client of its account. Another account's is
// always left to it for Arenas::kReservedFor.
enum class Handover : uint8_t { kAfterAWhile, kAtOnce };

class Borrower;

// A buffer, and who pays for it. It moves between lists by splicing, which allocates nothing.
struct Loan {
  Charge charge;
  Charge staging_charge;
  Charge tally;  // See Borrower::bytes.
  std::unique_ptr<Buffer> buffer;
  Staging staging = Staging::kNone;
  uint64_t serial = UniqueId();

  // Of its latest borrower.
  uint64_t account = 0;
  uint64_t client = 0;
  uint64_t borrower = 0;
  int64_t wanted_bytes = 0;

  BootClock::time_point returned;
  BootClock::time_point needed;  // When it last came back from a run that wanted most of it.
};
using Loans = std::list<Loan>;

// Keeps buffers between runs, charged to whoever used them last. A client gets the smallest of its
// own that fits, so a repeated run gets the same ones again. If none fits, a larger one takes the
// place of one of them. So a client holds as many as it uses at once, whatever its models and
// shapes. Thread-safe. The backend outlives it.
class Arenas {
 public:
  // A client's buffer is left to it for this long, and may then be cleared and passed to another.
  static constexpr std::chrono::milliseconds kReservedFor{20};

  // One that no run has needed for this long goes back to the system.
  static constexpr std::chrono::milliseconds kKeptFor{1000};

  explicit Arenas(Backend& backend) : backend_(backend) {}

 private:
  friend class Borrower;

  // Each is empty if there is none.
  Loans TakeOwn(const Tenant& tenant, int64_t size, Staging staging);
  Loans TakeOthers(const Tenant& tenant, int64_t size, Handover handover);

  void Keep(Loans& loans);

  // Frees the idle buffers that `matches`. Returns whether any are left.
  bool Drop(absl::FunctionRef<bool(const Loan&)> matches);
  bool DropUnneeded();

  Backend& backend_;
  std::mutex mutex_;
  Loans idle_;
  Janitor janitor_{kKeptFor / 4, [this] { return DropUnneeded(); }};
};

// One prepared model's dealings with the arenas. Thread-safe.
class Borrower {
 public:
  Borrower(Arenas& arenas, Tenant tenant);
  Borrower(const Borrower&) = delete;
  Borrower& operator=(const Borrower&) = delete;
  ~Borrower();  // Frees the idle buffers that it used last, as a shortage of memory does.

  // Each returns one buffer that holds nothing of another client's. The first has at least `size`
  // bytes, and the second is a new one of just that size.
  absl::StatusOr<Loans> Borrow(int64_t size, Staging staging, Handover handover);
  absl::StatusOr<Loans> Allocate(int64_t size, Staging staging);

  void Return(Loans& loans) { arenas_.Keep(loans); }

  // Frees the idle buffers of all its client's models.
  void DropIdle();

  // Of the buffers that it has, or had last.
  int64_t bytes() const { return tally_.used(); }

 private:
  void DropOwn();
  absl::Status TakeOver(Loan& loan);
  void Sign(Loan& loan) const;

  Arenas& arenas_;
  const Tenant tenant_;
  const uint64_t id_ = UniqueId();
  const Quota tally_{"", INT64_MAX};
  const std::shared_ptr<const void> as_cache_;
};

}  // namespace nnhal::driver
