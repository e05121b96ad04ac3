// What all accounts together may use.
#pragma once

#include <cstdint>
#include <optional>

#include "hal/base/quota.h"

namespace nnhal::service {

// What the system lets the daemon have, together with its workers.
struct Capacity {
  // The machine's, or less if a control group or a resource limit says so.
  static Capacity OfThisProcess();

  int64_t memory_bytes = 0;
  int64_t descriptors = 0;
  int64_t threads = 0;
  int64_t mappings = 0;
  int64_t watches = 0;  // Of inotify, for Leftovers.

  // A resource limit also counts memory that is only reserved. Under one, threads are to get stacks
  // of this size, which count in full. Otherwise it is 0.
  int64_t stack_bytes = 0;
};

// What the operator says of the budget, and what the daemon knows of itself.
struct BudgetSettings {
  std::optional<int64_t> memory_bytes;  // A tighter limit than the system's.
  std::optional<int> reserve_percent;   // The part that is kept for fair shares.
  int64_t device_bytes = 0;             // What devices and workers hold for no account.
  bool has_one_client = false;          // Then nothing is kept back for others.
};

// The quotas of all accounts draw on these.
struct Budget {
  explicit Budget(const BudgetSettings& settings = {},
                  const Capacity& capacity = Capacity::OfThisProcess());

  Quota memory;

  // The bytes behind each connection, call, thread and handle. They are apart from `memory`, so
  // that a client that has used all of that can still call, to give some back.
  Quota overhead;

  Quota descriptors;
  Quota threads;
  Quota mappings;
  Quota watches;

  int64_t bytes_per_thread = 0;
  bool has_one_client = false;
  int64_t most_memory = 0;  // That one account can have, whatever its quota.

  // What one account may have, unless a rule says otherwise.
  int64_t default_memory = 0;
  int64_t default_descriptors = 0;
};

}  // namespace nnhal::service
