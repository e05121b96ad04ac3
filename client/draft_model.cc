#include "client/draft_model.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "client/extensions.h"
#include "client/sealed_pool.h"
#include "hal/base/status.h"

namespace nnhal {
namespace {

bool LiesIn(const Memory& pool, const Operand& operand, std::span<const std::byte> bytes) {
  const uintptr_t offset =
      reinterpret_cast<uintptr_t>(bytes.data()) - reinterpret_cast<uintptr_t>(pool.data());
  return std::cmp_less(offset, pool.size()) &&
         offset % std::max<int64_t>(ElementSize(operand.type), 1) == 0;
}

// A daemon charges for a whole pool, and a remote one is sent all of it. So the constants must fill
// most of `file`, and few may be there twice: as they were, and as an importer rearranged them.
bool IsWorthSending(const Memory& file, const DraftSubgraph& main) {
  constexpr int64_t kMostBytesTwice = 4 << 20;
  int64_t inside = 0;
  int64_t outside = 0;
  std::set<const void*> seen;
  for (std::vector<const DraftSubgraph*> pending = {&main}; !pending.empty();) {
    const DraftSubgraph& draft = *pending.back();
    pending.pop_back();
    for (size_t index = 0; index < draft.contents.size(); ++index) {
      const Operand& operand = draft.graph.operands[index];
      const OperandContent& content = draft.contents[index];
      if (content.subgraph != nullptr && seen.insert(content.subgraph.get()).second) {
        pending.push_back(content.subgraph.get());
      } else if (operand.lifetime == OperandLifetime::kConstantPool &&
                 seen.insert(content.bytes.data()).second) {
        (LiesIn(file, operand, content.bytes) ? inside : outside) += std::ssize(content.bytes);
      }
    }
  }
  const int64_t unused = file.size() - inside;
  return unused < inside && std::min(unused, outside) <= kMostBytesTwice;
}

class Assembler {
 public:
  explicit Assembler(std::shared_ptr<const Memory> file) : file_(std::move(file)) {}

  absl::StatusOr<Model> Assemble(const DraftSubgraph& main) && {
    model_.main = Place(main);
    if (new_pool_size_ > 0) {
      const auto fill = [this](int pool, auto /*view*/) -> absl::Status {
        for (const auto& [bytes, offset] : new_pool_offsets_) {
          NNHAL_RETURN_IF_ERROR(WriteToPool(pool, offset, {bytes.first, bytes.second}));
        }
        return absl::OkStatus();
      };
      NNHAL_ASSIGN_OR_RETURN(auto pool, MakeSealedPool(new_pool_size_, fill));
      model_.pools[PoolIndex(nullptr)] = std::move(pool);
    }
    return std::move(model_);
  }

 private:
  Subgraph Place(const DraftSubgraph& draft) {
    Subgraph graph = draft.graph;
    for (const int32_t output : graph.outputs) {
      graph.operands[output].lifetime = OperandLifetime::kSubgraphOutput;
    }
    for (size_t index = 0; index < graph.operands.size(); ++index) {
      Operand& operand = graph.operands[index];
      const OperandContent& content = draft.contents[index];
      if (operand.lifetime == OperandLifetime::kSubgraph) {
        operand.location.offset = Reference(*content.subgraph);
      } else if (operand.lifetime == OperandLifetime::kConstantCopy) {
        operand.location = Copy(content.bytes, std::max<int64_t>(ElementSize(operand.type), 1));
      } else if (operand.lifetime == OperandLifetime::kConstantPool) {
        const bool is_in_file = file_ != nullptr && LiesIn(*file_, operand, content.bytes);
        const std::shared_ptr<const Memory>& pool = is_in_file ? file_ : content.memory;
        const int64_t offset =
            pool != nullptr ? content.bytes.data() - pool->data() : Reserve(content.bytes);
        operand.location = {PoolIndex(pool), offset, std::ssize(content.bytes)};
      }
    }
    return graph;
  }

  // A subgraph that is used twice appears once.
  int64_t Reference(const DraftSubgraph& draft) {
    if (!subgraph_indexes_.contains(&draft)) {
      model_.referenced.push_back(Place(draft));
      subgraph_indexes_[&draft] = std::ssize(model_.referenced) - 1;
    }
    return subgraph_indexes_[&draft];
  }

  DataLocation Copy(std::span<const std::byte> bytes, int64_t alignment) {
    std::vector<std::byte>& values = model_.operand_values;
    const int64_t offset = RoundUp(std::ssize(values), alignment);
    values.resize(offset);
    values.insert(values.end(), bytes.begin(), bytes.end());
    return {.offset = offset, .length = std::ssize(bytes)};
  }

  // Constants that borrow the same bytes share one place.
  int64_t Reserve(std::span<const std::byte> bytes) {
    const auto [entry, is_new] =
        new_pool_offsets_.try_emplace({bytes.data(), bytes.size()}, new_pool_size_);
    if (is_new) new_pool_size_ += RoundUp(std::ssize(bytes), kPreferredAlignment);
    return entry->second;
  }

  // Null stands for the new pool until its size is known.
  int32_t PoolIndex(const std::shared_ptr<const Memory>& pool) {
    const auto [entry, is_new] = pool_indexes_.try_emplace(pool.get(), model_.pools.size());
    if (is_new) model_.pools.push_back(pool);
    return entry->second;
  }

  const std::shared_ptr<const Memory> file_;
  Model model_;
  std::map<const DraftSubgraph*, int64_t> subgraph_indexes_;
  std::map<const Memory*, int32_t> pool_indexes_;
  std::map<std::pair<const std::byte*, size_t>, int64_t> new_pool_offsets_;
  int64_t new_pool_size_ = 0;
};

}  // namespace

void RemoveUnused(DraftSubgraph& draft) {
  Subgraph& graph = draft.graph;
  std::vector<bool> used(graph.operands.size());
  const auto use = [&](const std::vector<int32_t>& indexes) {
    for (const int32_t index : indexes) used[index] = true;
  };
  const auto is_unused = [&](const Operation& operation) {
    return std::ranges::none_of(operation.outputs, [&](int32_t index) { return used[index]; });
  };
  use(graph.inputs);
  use(graph.outputs);
  for (size_t i = graph.operations.size(); i-- > 0;) {
    if (is_unused(graph.operations[i])) continue;
    use(graph.operations[i].inputs);
    use(graph.operations[i].outputs);
  }
  std::erase_if(graph.operations, is_unused);

  std::vector<int32_t> new_indexes(used.size());
  int32_t kept = 0;
  for (size_t index = 0; index < used.size(); ++index) {
    if (!used[index]) continue;
    std::swap(graph.operands[kept], graph.operands[index]);
    std::swap(draft.contents[kept], draft.contents[index]);
    new_indexes[index] = kept++;
  }
  graph.operands.resize(kept);
  draft.contents.resize(kept);
  const auto renumber = [&](std::vector<int32_t>& indexes) {
    for (int32_t& index : indexes) index = new_indexes[index];
  };
  renumber(graph.inputs);
  renumber(graph.outputs);
  for (Operation& operation : graph.operations) {
    renumber(operation.inputs);
    renumber(operation.outputs);
  }
}

absl::StatusOr<ValidatedModel> AssembleModel(const DraftSubgraph& main,
                                             bool relax_float32_to_float16,
                                             const std::shared_ptr<const Memory>& file,
                                             const FinishModel& finish) {
  const bool uses_file = file != nullptr && IsWorthSending(*file, main);
  NNHAL_ASSIGN_OR_RETURN(Model model, Assembler(uses_file ? file : nullptr).Assemble(main));
  model.relax_float32_to_float16 = relax_float32_to_float16;
  NNHAL_ASSIGN_OR_RETURN(const std::vector<Extension> extensions, ListExtensions(model));
  if (finish) finish(model);
  return ValidateModel(std::move(model), extensions);
}

}  // namespace nnhal
