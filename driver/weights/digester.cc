#include "driver/weights/digester.h"

#include <algorithm>
#include <vector>

#include "hal/base/checkpoint.h"
#include "hal/base/quota.h"
#include "hal/base/spin.h"
#include "hal/base/thread.h"
#include "hal/base/unique_id.h"

namespace nnhal::driver {
namespace {

using Bytes = std::span<const std::byte>;

constexpr size_t kChunkBytes = 1 << 20;

// Less is not worth telling the other thread about, or starting it for.
constexpr int64_t kLeastBytesOfOne = 8 << 10;
constexpr size_t kLeastBytesOfAll = 2 << 20;

// Loads take turns on the CPUs, but their helpers do not. So there are few.
const Quota& Helpers() {
  static const auto* const helpers = new Quota("helpers", std::max(AvailableCpus() / 4, 1));
  return *helpers;
}

std::vector<Bytes> ChunksOf(Bytes bytes) {
  std::vector<Bytes> chunks;
  for (size_t done = 0; done < bytes.size(); done += kChunkBytes) {
    chunks.push_back(bytes.subspan(done, std::min(kChunkBytes, bytes.size() - done)));
  }
  return chunks;
}

}  // namespace

void Digester::StartAhead(const Model& model) {
  std::vector<Bytes> queue;
  size_t bytes = 0;
  for (int64_t index = kMainSubgraph; index < std::ssize(model.referenced); ++index) {
    const Subgraph& subgraph = SubgraphAt(model, index);
    for (const Operation& operation : subgraph.operations) {
      for (const int32_t input : operation.inputs) {
        const Operand& operand = subgraph.operands[input];
        if (!IsConstant(operand.lifetime) || operand.location.length < kLeastBytesOfOne) continue;
        const Bytes constant(ConstantData(model, operand), operand.location.length);
        if (expected_.contains({constant.data(), std::min(kChunkBytes, constant.size())})) continue;
        for (const Bytes chunk : ChunksOf(constant)) {
          expected_.try_emplace({chunk.data(), chunk.size()});
          queue.push_back(chunk);
        }
        bytes += constant.size();
      }
    }
  }
  if (bytes < kLeastBytesOfAll) return;
  // Without a thread, the caller does it all.
  absl::StatusOr<Charge> helper = Helpers().Take();
  if (!helper.ok()) return;
  auto started = StartThread([this, queue = std::move(queue),
                              helper = *std::move(helper)](const std::stop_token& stopped) {
    for (size_t i = 0; i < queue.size() && !stopped.stop_requested(); ++i) {
      OfChunk(queue[i]).IgnoreError();
    }
  });
  if (started.ok()) helper_ = *std::move(started);
}

void Digester::StopAhead() {
  helper_ = {};
  expected_.clear();
}

absl::StatusOr<Digest> Digester::Of(Bytes bytes) {
  if (bytes.size() <= kChunkBytes) return OfChunk(bytes);
  const std::vector<Bytes> chunks = ChunksOf(bytes);
  std::vector<Digest> digests(chunks.size());
  // From the end, since the other thread may be at the start.
  for (size_t i = chunks.size(); i-- > 0;) {
    NNHAL_ASSIGN_OR_RETURN(digests[i], OfChunk(chunks[i]));
  }
  return Compute(std::as_bytes(std::span(digests)));
}

absl::StatusOr<Digest> Digester::OfChunk(Bytes bytes) {
  Checkpoint(std::ssize(bytes));
  const auto found = expected_.find({bytes.data(), bytes.size()});
  if (found == expected_.end()) return Compute(bytes);
  Chunk& chunk = found->second;
  std::call_once(chunk.once, [&] { chunk.digest = Compute(bytes); });
  return chunk.digest;
}

absl::StatusOr<Digest> Digester::Compute(Bytes bytes) const {
  if (!sharing_.digest) return Digest{UniqueId(), 0};
  return sharing_.digest(bytes);
}

}  // namespace nnhal::driver
