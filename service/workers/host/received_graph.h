#pragma once

#include <cstdint>
#include <memory>
#include <unordered_map>
#include <vector>

#include "absl/functional/function_ref.h"
#include "hal/graph/weight_cache.h"
#include "service/workers/wire/conversation.h"

namespace nnhal::workers {

// A worker's copy of a graph. Each large constant has its address from the start, and its bytes
// once they are fetched. Until then to read it is a crash, and never a wrong result.
class ReceivedGraph {
 public:
  // Fetches all constants that `backend` may read at any time.
  static absl::StatusOr<ReceivedGraph> Create(const EncodedGraph& encoded,
                                              const BackendInfo& backend, Conversation& daemon);

  const Graph& get() const { return graph_; }

  // The graph's tensor of which `constant` is a copy, or kNoTensor.
  TensorId IdOf(const Tensor& constant) const;

  // Calls `read` while the bytes of `constants` are there.
  WeightCache::Object WithBytes(WeightCache::Sources constants, Conversation& daemon,
                                absl::FunctionRef<WeightCache::Object()> read);

 private:
  struct Pages {
    std::byte* start = nullptr;
    int64_t size = 0;
    bool are_fetched = true;
  };
  struct Constant {
    TensorId tensor = kNoTensor;
    int32_t extent = 0;
  };

  absl::Status Fetch(int32_t extent, Conversation& daemon);

  Graph graph_;
  std::vector<Pages> pages_;  // By extent.
  std::unordered_multimap<const std::byte*, Constant> constants_;
};

}  // namespace nnhal::workers
