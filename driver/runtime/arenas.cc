#include "driver/runtime/arenas.h"

#include <iterator>
#include <tuple>

#include "hal/base/status.h"

namespace nnhal::driver {
namespace {

bool IsOf(const Tenant& tenant, const Loan& loan) {
  return loan.account == tenant.account && loan.client == tenant.client;
}

// Takes the first by `order` of the loans that `matches` out of `loans`.
template <typename Matches, typename Order>
Loans TakeFirst(Loans& loans, const Matches& matches, const Order& order) {
  auto first = loans.end();
  for (auto loan = loans.begin(); loan != loans.end(); ++loan) {
    if (matches(*loan) && (first == loans.end() || order(*loan) < order(*first))) first = loan;
  }
  Loans taken;
  if (first != loans.end()) taken.splice(taken.end(), loans, first);
  return taken;
}

}  // namespace

// The smallest that fits, or else the largest, which then has to make way.
Loans Arenas::TakeOwn(const Tenant& tenant, int64_t size, Staging staging) {
  const std::scoped_lock lock(mutex_);
  return TakeFirst(
      idle_, [&](const Loan& loan) { return IsOf(tenant, loan) && loan.staging == staging; },
      [&](const Loan& loan) {
        const int64_t spare = loan.buffer->size() - size;
        return std::tuple(spare < 0, spare < 0 ? -spare : spare, loan.serial);
      });
}

// Clearing a much larger one would cost more than a new one does.
Loans Arenas::TakeOthers(const Tenant& tenant, int64_t size, Handover handover) {
  const BootClock::time_point reserved_since = BootClock::now() - kReservedFor;
  const std::scoped_lock lock(mutex_);
  return TakeFirst(
      idle_,
      [&](const Loan& loan) {
        const bool is_free = loan.returned <= reserved_since ||
                             (handover == Handover::kAtOnce && loan.account == tenant.account);
        return loan.staging == Staging::kNone && is_free && loan.buffer->size() >= size &&
               loan.buffer->size() < 2 * size;
      },
      [](const Loan& loan) { return loan.returned; });
}

void Arenas::Keep(Loans& loans) {
  const BootClock::time_point now = BootClock::now();
  for (Loan& loan : loans) {
    loan.returned = now;
    if (2 * loan.wanted_bytes > loan.buffer->size()) loan.needed = now;
  }
  {
    const std::scoped_lock lock(mutex_);
    idle_.splice(idle_.end(), loans);
  }
  janitor_.Call();
}

bool Arenas::Drop(absl::FunctionRef<bool(const Loan&)> matches) {
  Loans dropped;  // Freed after the lock, since that can be slow.
  const std::scoped_lock lock(mutex_);
  for (auto next = idle_.begin(); next != idle_.end();) {
    const auto loan = next++;
    if (matches(*loan)) dropped.splice(dropped.end(), idle_, loan);
  }
  return !idle_.empty();
}

bool Arenas::DropUnneeded() {
  const BootClock::time_point kept_since = BootClock::now() - kKeptFor;
  return Drop([&](const Loan& loan) { return loan.needed <= kept_since; });
}

Borrower::Borrower(Arenas& arenas, Tenant tenant)
    : arenas_(arenas),
      tenant_(std::move(tenant)),
      as_cache_(tenant_.memory.AddCache([this] { DropOwn(); })) {}

Borrower::~Borrower() { DropOwn(); }

void Borrower::DropOwn() {
  if (bytes() == 0) return;
  arenas_.Drop([&](const Loan& loan) { return loan.borrower == id_; });
}

absl::StatusOr<Loans> Borrower::Borrow(int64_t size, Staging staging, Handover handover) {
  Loans found = arenas_.TakeOwn(tenant_, size, staging);
  if (!found.empty() && found.front().buffer->size() < size) found.clear();
  if (found.empty() && staging == Staging::kNone) {
    found = arenas_.TakeOthers(tenant_, size, handover);
    if (!found.empty() && !TakeOver(found.front()).ok()) found.clear();
  }
  if (found.empty()) return Allocate(size, staging);
  Sign(found.front());
  found.front().wanted_bytes = size;
  return found;
}

absl::StatusOr<Loans> Borrower::Allocate(int64_t size, Staging staging) {
  Loans made(1);
  Loan& loan = made.front();
  Backend& backend = arenas_.backend_;
  NNHAL_ASSIGN_OR_RETURN(loan.charge, tenant_.memory.Take(size));
  NNHAL_ASSIGN_OR_RETURN(loan.buffer, staging == Staging::kNone ? backend.Allocate(size)
                                                                : backend.AllocateStaged(size));
  NNHAL_ASSIGN_OR_RETURN(loan.staging_charge, tenant_.memory.Take(loan.buffer->footprint() - size));
  loan.staging = staging;
  loan.wanted_bytes = size;
  Sign(loan);
  return made;
}

void Borrower::DropIdle() {
  arenas_.Drop([&](const Loan& loan) { return IsOf(tenant_, loan); });
}

absl::Status Borrower::TakeOver(Loan& loan) {
  if (loan.account != tenant_.account) {
    NNHAL_ASSIGN_OR_RETURN(loan.charge, tenant_.memory.Take(loan.buffer->footprint()));
    loan.staging_charge = {};
  }
  return loan.buffer->Clear();
}

void Borrower::Sign(Loan& loan) const {
  if (loan.borrower == id_) return;
  loan.account = tenant_.account;
  loan.client = tenant_.client;
  loan.borrower = id_;
  loan.tally = tally_.Take(loan.buffer->footprint()).value_or(Charge());
}

}  // namespace nnhal::driver
