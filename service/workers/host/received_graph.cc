#include "service/workers/host/received_graph.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>

#include "absl/cleanup/cleanup.h"
#include "hal/graph/constant_bytes.h"
#include "hal/limits.h"

namespace nnhal::workers {
namespace {

int64_t BytesOfPages(const Extent& extent) {
  return extent.is_large() ? RoundUp(extent.offset_in_page + extent.size, getpagesize()) : 0;
}

// Addresses with nothing behind them, anywhere if `start` is null.
void* MapNothing(void* start, int64_t size) {
  return mmap(start, size, PROT_NONE,
              MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | (start != nullptr ? MAP_FIXED : 0), -1,
              0);
}

absl::StatusOr<std::shared_ptr<std::byte>> ReserveAddresses(int64_t size) {
  if (size == 0) return nullptr;
  void* const start = MapNothing(nullptr, size);
  if (start == MAP_FAILED) return SystemError("cannot make room for constants");
  return std::shared_ptr<std::byte>(static_cast<std::byte*>(start),
                                    [size](std::byte* mapping) { munmap(mapping, size); });
}

}  // namespace

absl::StatusOr<ReceivedGraph> ReceivedGraph::Create(const EncodedGraph& encoded,
                                                    const BackendInfo& backend,
                                                    Conversation& daemon) {
  ReceivedGraph received;
  NNHAL_ASSIGN_OR_RETURN(received.graph_, DecodeStructure(encoded));
  int64_t total = 0;
  for (const Extent& extent : encoded.extents) total += BytesOfPages(extent);
  NNHAL_ASSIGN_OR_RETURN(const std::shared_ptr<std::byte> room, ReserveAddresses(total));

  std::byte* next = room.get();
  for (int32_t index = 0; index < std::ssize(encoded.extents); ++index) {
    const Extent& extent = encoded.extents[index];
    const std::shared_ptr<std::byte> bytes =
        extent.is_large() ? std::shared_ptr<std::byte>(room, next + extent.offset_in_page)
                          : CopyOfBytes(extent.bytes.data(), extent.size);
    received.pages_.push_back({next, BytesOfPages(extent), !extent.is_large()});
    next += BytesOfPages(extent);
    bool may_be_read = !backend.reads_constants_only_to_pack;
    for (const auto& [id, offset] : extent.members) {
      Tensor& tensor = received.graph_.tensors[id];
      tensor.constant = {bytes, bytes.get() + offset};
      received.constants_.emplace(tensor.constant.get(), Constant{id, index});
      may_be_read = may_be_read || tensor.byte_size() <= kMaxParameterBytes;
    }
    if (may_be_read && extent.is_large()) NNHAL_RETURN_IF_ERROR(received.Fetch(index, daemon));
  }
  return received;
}

TensorId ReceivedGraph::IdOf(const Tensor& constant) const {
  const auto [first, end] = constants_.equal_range(constant.constant.get());
  const auto found = std::find_if(first, end, [&](const auto& entry) {
    return static_cast<const TensorType&>(graph_.tensors[entry.second.tensor]) == constant;
  });
  return found != end ? found->second.tensor : kNoTensor;
}

WeightCache::Object ReceivedGraph::WithBytes(WeightCache::Sources constants, Conversation& daemon,
                                             absl::FunctionRef<WeightCache::Object()> read) {
  std::vector<Pages*> fetched;
  const absl::Cleanup drop = [&] {
    for (Pages* pages : fetched) {
      pages->are_fetched = MapNothing(pages->start, pages->size) == MAP_FAILED;
    }
  };
  for (const Tensor* constant : constants) {
    const auto found = constants_.find(constant != nullptr ? constant->constant.get() : nullptr);
    if (found == constants_.end() || pages_[found->second.extent].are_fetched) continue;
    NNHAL_RETURN_IF_ERROR(Fetch(found->second.extent, daemon));
    fetched.push_back(&pages_[found->second.extent]);
  }
  return read();
}

absl::Status ReceivedGraph::Fetch(int32_t extent, Conversation& daemon) {
  NNHAL_ASSIGN_OR_RETURN(const int64_t offset, daemon.Ask(call::FetchExtent{extent}));
  const UniqueFd file = daemon.lane().TakeEnclosed();
  Pages& pages = pages_[extent];
  pages.are_fetched = mmap(pages.start, pages.size, PROT_READ, MAP_PRIVATE | MAP_FIXED, file.get(),
                           offset - offset % getpagesize()) != MAP_FAILED;
  return pages.are_fetched ? absl::OkStatus() : SystemError("cannot map a constant");
}

}  // namespace nnhal::workers
