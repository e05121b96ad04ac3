#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "hal/graph/weight_cache.h"
#include "service/workers/host/object_table.h"
#include "service/workers/host/received_graph.h"

namespace nnhal::workers {

// The daemon's WeightCache, as a backend in a worker sees it during one call. The daemon knows the
// constants, and charges for and shares the results. Those lie here. Only the thread that answers
// the call may use it.
class WeightCacheProxy final : public WeightCache {
 public:
  WeightCacheProxy(Conversation& daemon, ReceivedGraph& graph, ObjectTable& objects)
      : daemon_(daemon), graph_(graph), objects_(objects) {}

  absl::StatusOr<std::shared_ptr<const std::byte>> Keep(const Tensor& constant) override;
  Object Reserve(int64_t bytes) override;

  // Of all that it has handed out, what the backend has let go of since this was last called.
  std::vector<Handle> TakeDropped();

 private:
  struct Dropped {
    std::mutex mutex;
    std::vector<Handle> handles;
  };

  Object Find(Sources sources, const Recipe& recipe, Size bytes,
              absl::FunctionRef<Object()> pack) override;
  Object FindCode(const Recipe& recipe, int64_t bytes, absl::FunctionRef<Object()> build) override;

  Object Ask(call::FindWeights call, absl::FunctionRef<Object()> make);
  std::shared_ptr<const void> HandOut(Handle handle, std::shared_ptr<const void> object);

  Conversation& daemon_;
  ReceivedGraph& graph_;
  ObjectTable& objects_;
  const std::shared_ptr<Dropped> dropped_ = std::make_shared<Dropped>();
};

}  // namespace nnhal::workers
