#include "service/workers/quarantine.h"

#include <algorithm>
#include <tuple>

#include "absl/hash/hash.h"
#include "hal/base/checkpoint.h"
#include "hal/base/status.h"

namespace nnhal::workers {
namespace {

constexpr double kMostBlame = 2;

// Workers can end only so often, so this bounds the records.
constexpr std::chrono::hours kRemembered{1};

}  // namespace

uint64_t FingerprintOf(const Model& model, uint64_t account) {
  constexpr int64_t kStepsPerItem = 32;
  uint64_t hash = account;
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
  return hash;
}

bool Quarantine::Blame(uint64_t model, int64_t calls_in_progress, BootClock::time_point now) {
  const std::scoped_lock lock(mutex_);
  std::erase_if(records_,
                [&](const auto& entry) { return now - entry.second.last_blamed > kRemembered; });
  Record& record = records_[model];
  record.last_blamed = now;
  record.blame += 1 / static_cast<double>(std::max<int64_t>(calls_in_progress, 1));
  if (record.blame < kMostBlame || now < record.barred_until) return false;
  record.barred_until = now + record.terms.Next();
  return true;
}

void Quarantine::Acquit(uint64_t model) {
  const std::scoped_lock lock(mutex_);
  records_.erase(model);
}

absl::Status Quarantine::Admit(uint64_t model, BootClock::time_point now) const {
  const std::scoped_lock lock(mutex_);
  const auto found = records_.find(model);
  if (found == records_.end() || found->second.barred_until <= now) return absl::OkStatus();
  const auto left = std::chrono::ceil<std::chrono::seconds>(found->second.barred_until - now);
  return absl::UnavailableError(Text(
      "this model has ended the device's worker again and again, so it is refused for another ",
      left.count(), " s"));
}

}  // namespace nnhal::workers
