#include "service/tenancy/policy.h"

#include <pwd.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "hal/base/status.h"

namespace nnhal::service {
namespace {

constexpr std::string_view kDefault = "default";
constexpr std::string_view kSocket = "socket:";

// The machine's, unless a resource limit or a control group above this process allows less.
int64_t UsableMemory() {
  uint64_t bytes = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  for (const auto resource : {RLIMIT_AS, RLIMIT_DATA}) {
    rlimit limit = {};
    if (getrlimit(resource, &limit) == 0) bytes = std::min<uint64_t>(bytes, limit.rlim_cur);
  }
  std::ifstream groups("/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    if (!line.starts_with("0::/")) continue;
    for (std::string group = line.substr(3) + "/"; !group.empty();) {
      group.resize(group.rfind('/'));
      uint64_t most = 0;  // The file says "max" if there is no limit.
      if (std::ifstream("/sys/fs/cgroup" + group + "/memory.max") >> most) {
        bytes = std::min(bytes, most);
      }
    }
  }
  return static_cast<int64_t>(bytes);
}

// Far above real use, and low enough to leave the others something.
Limits BuiltInLimits() {
  rlimit descriptors = {};
  getrlimit(RLIMIT_NOFILE, &descriptors);
  return {UsableMemory() / 2,
          /*models=*/4096,
          /*pools=*/8192,
          static_cast<int64_t>(std::min<rlim_t>(descriptors.rlim_max / 2, 16'384)),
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

// "4096", "512M".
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

}  // namespace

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

Limits Policy::LimitsOf(const std::string& who) const {
  Limits limits = BuiltInLimits();
  for (const std::string& holder : {std::string(kDefault), who}) {
    if (!quotas_.contains(holder)) continue;
    for (const auto& [resource, limit] : quotas_.at(holder)) limits[resource] = limit;
  }
  return limits;
}

std::optional<int> Policy::RankOf(const std::string& who) const {
  const auto found = ranks_.find(who);
  return found != ranks_.end() ? std::optional(found->second) : std::nullopt;
}

}  // namespace nnhal::service
