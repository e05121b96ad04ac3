#pragma once

#include <memory>
#include <span>
#include <unordered_map>
#include <vector>

#include "hal/graph/weight_cache.h"
#include "service/workers/proxy/lent_pools.h"
#include "service/workers/worker.h"

namespace nnhal::workers {

// Makes calls that have a graph, and gives the worker the constants and weights that it asks for
// meanwhile. It trusts nothing in those requests. Its arguments outlive it. Used by one thread.
class GraphServer {
 public:
  GraphServer(std::shared_ptr<Worker> worker, const LentPools& pools, const Graph& graph)
      : worker_(std::move(worker)), pools_(pools), graph_(graph) {}

  // For the first call.
  absl::StatusOr<EncodedGraph> Encode() { return EncodeGraph(graph_, extents_); }

  template <typename Call>
  absl::StatusOr<typename Call::Reply> Ask(const Call& call, WeightCache* weights = nullptr) {
    weights_ = weights;
    return worker_->Converse(call::All::IndexOf<Call>(), [&](Conversation& talk, auto expected) {
      conversation_ = &talk;
      return talk.Ask(call, *this, expected);
    });
  }

  // What the worker has got from the WeightCache, and not dropped.
  std::vector<std::shared_ptr<const void>> TakeHeld(std::span<const Handle> dropped);

  // For Conversation.
  absl::StatusOr<int64_t> Answer(call::FetchExtent& call);
  absl::StatusOr<Handle> Answer(call::FindWeights& call);
  absl::StatusOr<Handle> Answer(call::Reserve& call);

 private:
  absl::Status Admit(bool is_sound);
  void Drop(std::span<const Handle> handles);
  absl::StatusOr<std::shared_ptr<RemoteObject>> Pack();

  const std::shared_ptr<Worker> worker_;
  const LentPools& pools_;
  const Graph& graph_;
  std::vector<std::span<const std::byte>> extents_;
  WeightCache* weights_ = nullptr;
  Conversation* conversation_ = nullptr;
  int64_t requests_ = 0;
  bool is_packing_ = false;
  std::vector<std::shared_ptr<const void>> copies_;  // Charges for what that packing has fetched.
  std::unordered_multimap<Handle, std::shared_ptr<const void>> held_;
};

}  // namespace nnhal::workers
