#pragma once

#include <memory>
#include <utility>

#include "hal/graph/buffer.h"
#include "service/workers/proxy/lent_pools.h"
#include "service/workers/worker.h"

namespace nnhal::workers {

// A buffer in a worker. `pools` outlives it.
class BufferProxy final : public Buffer {
 public:
  BufferProxy(RemoteObject object, const LentPools& pools, int64_t size, int64_t footprint)
      : object_(std::move(object)), pools_(pools), size_(size), footprint_(footprint) {}

  // kNone for null.
  static Handle HandleOf(const Buffer* buffer) {
    return buffer != nullptr ? static_cast<const BufferProxy*>(buffer)->object_.handle()
                             : Handle::kNone;
  }

  int64_t size() const override { return size_; }
  int64_t footprint() const override { return footprint_; }
  absl::Status Write(int64_t offset, std::span<const std::byte> bytes) override;
  absl::Status Read(int64_t offset, std::span<std::byte> bytes) const override;
  absl::Status Copy(const Buffer& source, int64_t source_offset, int64_t size) override;
  absl::Status Clear() override;

 private:
  // Moves bytes of a lent pool, or else has `in_message(first, count)` do it.
  absl::Status Move(int64_t offset, std::span<const std::byte> bytes, bool writes_buffer,
                    absl::FunctionRef<absl::Status(int64_t, int64_t)> in_message) const;

  Worker& worker() const { return *object_.worker(); }

  const RemoteObject object_;
  const LentPools& pools_;
  const int64_t size_;
  const int64_t footprint_;
};

}  // namespace nnhal::workers
