// What the operator says of clients: how much each may hold, how often it may call, and who goes
// first.
//
// A rule is for someone of the form `user:ID`, `certificate:NAME`, `address:IP` (plain TCP) or
// `socket:ADDRESS`. Each user, certificate and address has an account of its own, except that all
// who come in on a socket with a quota share that socket's.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "service/tenancy/budget.h"

namespace nnhal::service {

enum class Resource : uint8_t {
  kMemory,       // Bytes of pools, weights, arenas, buffers and bookkeeping.
  kModels,       // Prepared models.
  kPools,        // Pools and driver buffers.
  kDescriptors,  // Connections, shared pools, fences and cache files.
  kLeases,
  kQueuedWork,  // Runs and copies that have begun and not ended.
  kPrepares,    // Prepares and support queries at one time.
  kThreads,     // Bursts, waits and streams.
};
inline constexpr std::array<std::string_view, 8> kResourceNames = {
    "memory", "models", "pools", "descriptors", "leases", "queued-work", "prepares", "threads"};

// The one quota that is a rate, and so nothing that a client holds. Its limit follows the others.
inline constexpr std::string_view kCallRateName = "calls";
inline constexpr size_t kCallRate = kResourceNames.size();

using Limits = std::array<int64_t, kCallRate + 1>;

// Such as "4096" or "512M".
absl::StatusOr<int64_t> ParseAmount(const std::string& text);

class Policy {
 public:
  // `limits` is a list such as "memory=2G,models=10". `who` may also be `default`.
  absl::Status AddQuota(std::string_view who, std::string_view limits);
  absl::Status AddRank(std::string_view who, std::string_view rank);

  // Fails if a rule is for a socket that is not among `addresses`, which would do nothing.
  absl::Status CheckSockets(const std::vector<std::string>& addresses) const;

  bool HasQuota(const std::string& who) const { return quotas_.contains(who); }
  Limits LimitsOf(const std::string& who, const Budget& budget) const;
  int64_t LargestMemoryQuota() const;  // Of those that rules set.
  std::optional<int> RankOf(const std::string& who) const;

 private:
  std::map<std::string, std::map<size_t, int64_t>> quotas_;  // Limits by resource.
  std::map<std::string, int> ranks_;
};

}  // namespace nnhal::service
