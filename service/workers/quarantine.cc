#include "service/workers/quarantine.h"

#include <algorithm>

#include "absl/hash/hash.h"
#include "hal/base/checkpoint.h"
#include "hal/base/status.h"

namespace nnhal::workers {
namespace {

constexpr double kMostForAClient = 2;
constexpr double kMostForAnAccount = 4;

// Workers can end only so often, so this bounds the records.
constexpr std::chrono::hours kRemembered{1};

}  // namespace

Suspect Suspect::Of(const Model& model, const PrepareOptions& options) {
  constexpr int64_t kStepsPerItem = 32;
  const std::string_view values(reinterpret_cast<const char*>(model.operand_values.data()),
                                model.operand_values.size());
  uint64_t hash = absl::HashOf(options.tenant.account, values);
  for (int64_t index = kMainSubgraph; index < std::ssize(model.referenced); ++index) {
    const Subgraph& subgraph = SubgraphAt(model, index);
    for (const Operand& operand : subgraph.operands) {
      Checkpoint(kStepsPerItem);
      hash = absl::HashOf(hash, operand.type, operand.dimensions);
    }
    for (const Operation& operation : subgraph.operations) {
      Checkpoint(kStepsPerItem);
      hash = absl::HashOf(hash, operation.type, operation.inputs, operation.outputs);
    }
  }
  return {absl::HashOf(hash, options.tenant.client), hash, options.name.substr(0, kMaxNameBytes)};
}

bool Quarantine::Blame(const Suspect& model, int64_t calls_in_progress, BootClock::time_point now) {
  const std::scoped_lock lock(mutex_);
  std::erase_if(records_,
                [&](const auto& entry) { return now - entry.second.last_blamed > kRemembered; });
  const double blame = 1 / static_cast<double>(std::max<int64_t>(calls_in_progress, 1));
  const bool is_barred = Blame(model.for_client, blame, kMostForAClient, now);
  return Blame(model.for_account, blame, kMostForAnAccount, now) || is_barred;
}

bool Quarantine::Blame(uint64_t key, double blame, double most, BootClock::time_point now) {
  Record& record = records_[key];
  record.last_blamed = now;
  record.blame += blame;
  if (record.blame < most || now < record.barred_until) return false;
  record.barred_until = now + record.terms.Next();
  return true;
}

void Quarantine::Acquit(const Suspect& model) {
  const std::scoped_lock lock(mutex_);
  records_.erase(model.for_client);
  records_.erase(model.for_account);
}

absl::Status Quarantine::Admit(const Suspect& model, BootClock::time_point now) const {
  const std::scoped_lock lock(mutex_);
  BootClock::time_point until = now;
  for (const uint64_t key : {model.for_client, model.for_account}) {
    const auto found = records_.find(key);
    if (found != records_.end()) until = std::max(until, found->second.barred_until);
  }
  if (until == now) return absl::OkStatus();
  const auto left = std::chrono::ceil<std::chrono::seconds>(until - now);
  return absl::UnavailableError(Text(
      "this model has ended the device's worker again and again, so it is refused for another ",
      left.count(), " s"));
}

}  // namespace nnhal::workers
