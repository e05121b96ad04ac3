#include "service/workers/host/weight_cache_proxy.h"

#include <utility>

#include "hal/graph/constant_bytes.h"

namespace nnhal::workers {
namespace {

call::Bytes BytesOf(const Recipe& recipe) { return {recipe.bytes().begin(), recipe.bytes().end()}; }

struct Packer {
  absl::StatusOr<call::Done> Answer(call::Pack& call) const {
    NNHAL_ASSIGN_OR_RETURN(std::shared_ptr<const void> packed, make());
    objects.Add(call.result, std::move(packed));
    return call::Done();
  }

  ObjectTable& objects;
  absl::FunctionRef<WeightCache::Object()> make;
};

}  // namespace

absl::StatusOr<std::shared_ptr<const std::byte>> WeightCacheProxy::Keep(const Tensor& constant) {
  return Get<std::byte>({&constant}, Recipe("kept"), constant.byte_size(), [&] {
    return absl::StatusOr<std::shared_ptr<std::byte>>(
        CopyOfBytes(constant.constant.get(), constant.byte_size()));
  });
}

WeightCache::Object WeightCacheProxy::Reserve(int64_t bytes) {
  NNHAL_ASSIGN_OR_RETURN(const Handle handle, daemon_.Ask(call::Reserve{bytes, TakeDropped()}));
  return HandOut(handle, std::make_shared<call::Done>());
}

std::vector<Handle> WeightCacheProxy::TakeDropped() {
  const std::scoped_lock lock(dropped_->mutex);
  return std::exchange(dropped_->handles, {});
}

WeightCache::Object WeightCacheProxy::Find(Sources sources, const Recipe& recipe, Size bytes,
                                           absl::FunctionRef<Object()> pack) {
  const auto fetch_and_pack = [&] { return graph_.WithBytes(sources, daemon_, pack); };
  call::FindWeights call = {.recipe = BytesOf(recipe), .size = *bytes};
  for (const Tensor* source : sources) {
    call.sources.push_back(source != nullptr ? graph_.IdOf(*source) : kNoTensor);
    if (source == nullptr || call.sources.back() != kNoTensor) continue;
    // The backend has made this constant itself, so the daemon cannot tell who else has it.
    NNHAL_ASSIGN_OR_RETURN(std::shared_ptr<const void> charge, Reserve(call.size));
    NNHAL_ASSIGN_OR_RETURN(std::shared_ptr<const void> packed, fetch_and_pack());
    return Bundle(std::move(packed), std::move(charge));
  }
  return Ask(std::move(call), fetch_and_pack);
}

WeightCache::Object WeightCacheProxy::FindCode(const Recipe& recipe, int64_t bytes,
                                               absl::FunctionRef<Object()> build) {
  return Ask({.recipe = BytesOf(recipe), .size = bytes, .is_code = true}, build);
}

WeightCache::Object WeightCacheProxy::Ask(call::FindWeights call,
                                          absl::FunctionRef<Object()> make) {
  call.dropped = TakeDropped();
  const Packer packer = {objects_, make};
  NNHAL_ASSIGN_OR_RETURN(const Handle handle, daemon_.Ask(call, packer));
  return HandOut(handle, objects_.Get<const void>(handle));
}

std::shared_ptr<const void> WeightCacheProxy::HandOut(Handle handle,
                                                      std::shared_ptr<const void> object) {
  const void* const address = object.get();
  return {address, [handle, object = std::move(object),
                    list = std::weak_ptr(dropped_)](const void* /*address*/) mutable {
            object = nullptr;
            if (const std::shared_ptr<Dropped> dropped = list.lock()) {
              const std::scoped_lock lock(dropped->mutex);
              dropped->handles.push_back(handle);
            }
          }};
}

}  // namespace nnhal::workers
