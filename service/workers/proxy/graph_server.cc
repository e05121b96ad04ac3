#include "service/workers/proxy/graph_server.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include "absl/cleanup/cleanup.h"
#include "hal/base/checkpoint.h"
#include "hal/limits.h"

namespace nnhal::workers {
namespace {

// Each request starts the watchdog anew, and may leave something here, so they must end.
constexpr int64_t kRequestsPerNode = 256;
constexpr size_t kMostRecipeBytes = 64 << 10;
constexpr size_t kMostSources = 256;

bool IsSize(int64_t bytes) { return bytes >= 0 && bytes <= 16 * kMaxPoolBytes; }

}  // namespace

absl::Status GraphServer::Admit(bool is_sound) {
  const int64_t most = kRequestsPerNode * (std::ssize(graph_.nodes) + std::ssize(extents_) + 1);
  if (!is_sound || ++requests_ > most) {
    return conversation_->Break(GeneralFailure("it asked for weights that no graph needs"));
  }
  Checkpoint(kStepsBetweenPolls);
  return absl::OkStatus();
}

absl::StatusOr<int64_t> GraphServer::Answer(call::FetchExtent& call) {
  NNHAL_RETURN_IF_ERROR(Admit(call.index >= 0 && call.index < std::ssize(extents_)));
  const std::span<const std::byte> bytes = extents_[call.index];
  const Memory* pool = pools_.PoolOf(bytes);
  int64_t offset = pool != nullptr ? pool->file_offset() + (bytes.data() - pool->data())
                                   : reinterpret_cast<intptr_t>(bytes.data()) % getpagesize();
  std::shared_ptr<Memory> copy;
  if (pool == nullptr) {
    if (is_packing_) {
      NNHAL_ASSIGN_OR_RETURN(copies_.emplace_back(), weights_->Reserve(std::ssize(bytes)));
    }
    NNHAL_ASSIGN_OR_RETURN(copy, Memory::CreateShared(offset + std::ssize(bytes)));
    CopyBytes(copy->data() + offset, bytes.data(), std::ssize(bytes));
    pool = copy.get();
  }
  UniqueFd file(fcntl(pool->fd(), F_DUPFD_CLOEXEC, 0));
  if (!file.valid()) return SystemError("cannot pass a constant to a worker");
  conversation_->lane().Enclose(std::move(file));
  return offset;
}

absl::StatusOr<Handle> GraphServer::Answer(call::FindWeights& call) {
  const auto is_source = [&](TensorId id) {
    return id == kNoTensor ||
           (id >= 0 && id < std::ssize(graph_.tensors) && graph_.tensors[id].constant != nullptr);
  };
  // Within a Pack, it could ask for the very weights that are being made, and wait for ever.
  NNHAL_RETURN_IF_ERROR(Admit(weights_ != nullptr && !is_packing_ && IsSize(call.size) &&
                              call.recipe.size() <= kMostRecipeBytes &&
                              call.sources.size() <= kMostSources &&
                              std::ranges::all_of(call.sources, is_source)));
  Drop(call.dropped);
  std::vector<const Tensor*> sources;
  sources.reserve(call.sources.size());
  for (const TensorId id : call.sources) {
    sources.push_back(id != kNoTensor ? &graph_.tensors[id] : nullptr);
  }
  const Recipe recipe = Recipe("in a worker").AddBytes(call.recipe);
  const auto pack = [this] { return Pack(); };
  NNHAL_ASSIGN_OR_RETURN(const std::shared_ptr<const RemoteObject> found,
                         call.is_code
                             ? weights_->GetCode<RemoteObject>(recipe, call.size, pack)
                             : weights_->Get<RemoteObject>(sources, recipe, call.size, pack));
  return held_.emplace(found->handle(), found)->first;
}

absl::StatusOr<std::shared_ptr<RemoteObject>> GraphServer::Pack() {
  is_packing_ = true;
  const absl::Cleanup done = [this] {
    is_packing_ = false;
    copies_.clear();
  };
  auto packed = std::make_shared<RemoteObject>(worker_);
  NNHAL_RETURN_IF_ERROR(conversation_->Ask(call::Pack{packed->handle()}, *this).status());
  return packed;
}

absl::StatusOr<Handle> GraphServer::Answer(call::Reserve& call) {
  NNHAL_RETURN_IF_ERROR(Admit(weights_ != nullptr && IsSize(call.size)));
  Drop(call.dropped);
  NNHAL_ASSIGN_OR_RETURN(std::shared_ptr<const void> charge, weights_->Reserve(call.size));
  return held_.emplace(Handle{UniqueId()}, std::move(charge))->first;
}

void GraphServer::Drop(std::span<const Handle> handles) {
  for (const Handle handle : handles) held_.extract(handle);
}

std::vector<std::shared_ptr<const void>> GraphServer::TakeHeld(std::span<const Handle> dropped) {
  Drop(dropped);
  std::vector<std::shared_ptr<const void>> held;
  held.reserve(held_.size());
  for (auto& [handle, object] : held_) held.push_back(std::move(object));
  held_.clear();
  return held;
}

}  // namespace nnhal::workers
