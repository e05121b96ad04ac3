#include "service/tenancy/policy.h"

#include <pwd.h>

#include <algorithm>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "hal/base/status.h"

namespace nnhal::service {
namespace {

constexpr std::string_view kDefault = "default";
constexpr std::string_view kSocket = "socket:";

// Far above real use. It is the budget that leaves the others their shares.
Limits BuiltInLimits(const Budget& budget) {
  return {budget.default_memory,
          /*models=*/4096,
          /*pools=*/8192,        budget.default_descriptors,
          /*leases=*/1024,
          /*queued work=*/1024,
          /*prepares=*/64,
          /*threads=*/2048,
          /*calls=*/1'000'000};
}

// A user's name becomes its number.
absl::StatusOr<std::string> Canonical(std::string_view who) {
  const size_t colon = who.find(':');
  const std::string_view kind = who.substr(0, colon);
  const std::string name(colon == std::string_view::npos ? "" : who.substr(colon + 1));
  if (!name.empty() && kind == "user") {
    if (uid_t id = 0; absl::SimpleAtoi(name, &id)) return Text("user:", id);
    const passwd* user = getpwnam(name.c_str());
    if (user == nullptr) return InvalidArgument("there is no user ", Quoted(name));
    return Text("user:", user->pw_uid);
  }
  if (!name.empty() && (kind == "certificate" || kind == "address" || kind == "socket")) {
    return std::string(who);
  }
  return InvalidArgument(Quoted(who),
                         " is not user:ID, certificate:NAME, address:IP or socket:ADDRESS");
}

// Its place in Limits.
absl::StatusOr<size_t> FindQuota(std::string_view name) {
  if (name == kCallRateName) return kCallRate;
  std::string known;
  for (size_t i = 0; i < kResourceNames.size(); ++i) {
    if (name == kResourceNames[i]) return i;
    known += Text(kResourceNames[i], " ");
  }
  return InvalidArgument(Quoted(name), " is not one of the quotas: ", known, kCallRateName);
}

}  // namespace

absl::StatusOr<int64_t> ParseAmount(const std::string& text) {
  const size_t unit = text.empty() ? std::string::npos : std::string("KMGT").find(text.back());
  const int shift = unit == std::string::npos ? 0 : 10 * (static_cast<int>(unit) + 1);
  int64_t number = 0;
  if (!absl::SimpleAtoi(text.substr(0, text.size() - (shift > 0 ? 1 : 0)), &number) || number < 0 ||
      number > (INT64_MAX >> shift)) {
    return InvalidArgument(Quoted(text), " is not an amount such as 100 or 2G");
  }
  return number << shift;
}

absl::Status Policy::AddQuota(std::string_view who, std::string_view limits) {
  NNHAL_ASSIGN_OR_RETURN(const std::string holder,
                         who == kDefault ? std::string(who) : Canonical(who));
  const std::vector<std::string> items = absl::StrSplit(std::string(limits), ',');
  for (const std::string& item : items) {
    const std::pair<std::string, std::string> parts = absl::StrSplit(item, absl::MaxSplits('=', 1));
    NNHAL_ASSIGN_OR_RETURN(const size_t quota, FindQuota(parts.first));
    NNHAL_ASSIGN_OR_RETURN(const int64_t amount, ParseAmount(parts.second), parts.first);
    quotas_[holder][quota] = amount;
  }
  return absl::OkStatus();
}

absl::Status Policy::AddRank(std::string_view who, std::string_view rank) {
  NNHAL_ASSIGN_OR_RETURN(const std::string holder, Canonical(who));
  int number = 0;
  if (!absl::SimpleAtoi(std::string(rank), &number)) {
    return InvalidArgument("a rank is an integer, got ", Quoted(rank));
  }
  ranks_[holder] = number;
  return absl::OkStatus();
}

absl::Status Policy::CheckSockets(const std::vector<std::string>& addresses) const {
  const auto check = [&](const auto& rules) {
    for (const auto& [who, rule] : rules) {
      if (who.starts_with(kSocket) &&
          std::ranges::count(addresses, who.substr(kSocket.size())) == 0) {
        return InvalidArgument(Quoted(who), " names no address that the daemon listens on");
      }
    }
    return absl::OkStatus();
  };
  NNHAL_RETURN_IF_ERROR(check(quotas_));
  return check(ranks_);
}

Limits Policy::LimitsOf(const std::string& who, const Budget& budget) const {
  Limits limits = BuiltInLimits(budget);
  for (const std::string& holder : {std::string(kDefault), who}) {
    if (!quotas_.contains(holder)) continue;
    for (const auto& [resource, limit] : quotas_.at(holder)) limits[resource] = limit;
  }
  return limits;
}

int64_t Policy::LargestMemoryQuota() const {
  int64_t largest = 0;
  for (const auto& [who, limits] : quotas_) {
    const auto memory = limits.find(static_cast<size_t>(Resource::kMemory));
    if (memory != limits.end()) largest = std::max(largest, memory->second);
  }
  return largest;
}

std::optional<int> Policy::RankOf(const std::string& who) const {
  const auto found = ranks_.find(who);
  return found != ranks_.end() ? std::optional(found->second) : std::nullopt;
}

}  // namespace nnhal::service
