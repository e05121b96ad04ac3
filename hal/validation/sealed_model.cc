#include "hal/validation/sealed_model.h"

#include <algorithm>
#include <map>
#include <tuple>
#include <utility>
#include <vector>

#include "hal/base/checkpoint.h"
#include "hal/base/cpu_access.h"
#include "hal/base/status.h"

namespace nnhal {
namespace {

using Pool = std::shared_ptr<const Memory>;

template <typename AnyModel, typename Visit>
void ForEachOperand(AnyModel& model, const Visit& visit) {
  std::ranges::for_each(model.main.operands, visit);
  for (auto& subgraph : model.referenced) std::ranges::for_each(subgraph.operands, visit);
}

// Keeps the pools that `stays`, and gathers the constants of the others in one more.
absl::StatusOr<ValidatedModel> Gather(const ValidatedModel& source,
                                      std::span<const Extension> known, const Quota& quota,
                                      bool (*stays)(const Memory&)) {
  Model model = *source;
  model.pools.clear();
  std::vector<int32_t> indexes;  // By old index.
  for (const Pool& pool : source->pools) {
    indexes.push_back(static_cast<int32_t>(model.pools.size()));
    if (stays(*pool)) model.pools.push_back(pool);
  }
  const auto gathered = static_cast<int32_t>(model.pools.size());

  std::map<std::tuple<int32_t, int64_t, int64_t>, int64_t> offsets;
  int64_t size = 0;
  ForEachOperand(model, [&](Operand& operand) {
    Checkpoint(100);
    if (operand.lifetime != OperandLifetime::kConstantPool) return;
    DataLocation& at = operand.location;
    if (stays(*source->pools[at.pool_index])) {
      at.pool_index = indexes[at.pool_index];
      return;
    }
    const auto [entry, is_new] = offsets.try_emplace({at.pool_index, at.offset, at.length}, size);
    if (is_new) size += RoundUp(std::max<int64_t>(at.length, 1), kPreferredAlignment);
    at = {gathered, entry->second, at.length};
  });

  if (size > 0) {
    NNHAL_ASSIGN_OR_RETURN(Charge charge, quota.Take(size));
    NNHAL_ASSIGN_OR_RETURN(std::shared_ptr<Memory> copy, Memory::CreatePrivate(size));
    CpuAccess access;
    for (const Pool& pool : source->pools) NNHAL_RETURN_IF_ERROR(access.Add(*pool));
    for (const auto& [from, offset] : offsets) {
      const auto [index, start, length] = from;
      CopyBytes(copy->data() + offset, source->pools[index]->data() + start, length);
    }
    NNHAL_RETURN_IF_ERROR(copy->Seal());
    model.pools.push_back(Bundle(std::move(copy), std::move(charge)));
  }
  return ValidateModel(std::move(model), known);
}

}  // namespace

absl::StatusOr<ValidatedModel> CopyConstants(const ValidatedModel& model,
                                             std::span<const Extension> known, const Quota& quota) {
  return Gather(model, known, quota, [](const Memory& /*pool*/) { return false; });
}

absl::StatusOr<ValidatedModel> SealConstants(const ValidatedModel& model,
                                             std::span<const Extension> known, const Quota& quota) {
  if (std::ranges::all_of(model->pools, &Memory::is_sealed)) return model;
  return Gather(model, known, quota, [](const Memory& pool) { return pool.is_sealed(); });
}

int64_t OverlappingBytes(const ValidatedModel& model) {
  std::vector<std::pair<uintptr_t, int64_t>> constants;
  ForEachOperand(*model, [&](const Operand& operand) {
    if (!IsConstant(operand.lifetime) || operand.location.length == 0) return;
    constants.emplace_back(reinterpret_cast<uintptr_t>(ConstantData(*model, operand)),
                           operand.location.length);
  });
  std::ranges::sort(constants);
  constants.erase(std::unique(constants.begin(), constants.end()), constants.end());
  int64_t overlap = 0;
  uintptr_t covered = 0;  // Up to here.
  for (const auto& [start, length] : constants) {
    if (covered > start)
      overlap += std::min<int64_t>(static_cast<int64_t>(covered - start), length);
    covered = std::max<uintptr_t>(covered, start + length);
  }
  return overlap;
}

}  // namespace nnhal
