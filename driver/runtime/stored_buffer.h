#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <optional>

#include "hal/backend.h"
#include "hal/base/quota.h"
#include "hal/device/driver_buffer.h"

namespace nnhal::driver {

// A DriverBuffer in a backend's memory. A writer takes the storage away and puts it back when it
// has succeeded. So a failure leaves the buffer uninitialized, and no reader sees half a result.
class StoredBuffer final : public DriverBuffer {
 public:
  struct Storage {
    std::shared_ptr<Backend> backend;  // Outlives `buffer`.
    Charge charge;
    std::unique_ptr<Buffer> buffer;  // Null if it has no room at all.
    std::atomic<int> readers = 0;

    int64_t size() const { return buffer != nullptr ? buffer->size() : 0; }
  };

  // Keeps the contents from being overwritten.
  class Reading {
   public:
    Reading(std::shared_ptr<Storage> storage, Dimensions shape);
    Reading(Reading&&) = default;
    ~Reading();

    Buffer* buffer() const { return storage_->buffer.get(); }
    const Dimensions& shape() const { return shape_; }

   private:
    std::shared_ptr<Storage> storage_;
    Dimensions shape_;
  };

  // Allocates at once if the shape is fully known, and otherwise at the first write.
  static absl::StatusOr<std::shared_ptr<StoredBuffer>> Create(const ValidatedAllocation& allocation,
                                                              std::shared_ptr<Backend> backend,
                                                              Quota memory);

  absl::Status CopyFrom(const Memory& source, const Dimensions& dimensions) override;
  absl::Status CopyTo(const Memory& target) const override;
  absl::Status Clear(const Dimensions& shape) override;
  absl::StatusOr<Dimensions> GetShape() const override;

  absl::StatusOr<Reading> Read() const;
  void Invalidate();

  // Invalidates, and returns storage of at least `size` bytes that no one else uses.
  absl::StatusOr<std::shared_ptr<Storage>> BeginWrite(int64_t size);
  void Commit(std::shared_ptr<Storage> storage, Dimensions shape);

 private:
  StoredBuffer(const ValidatedAllocation& allocation, std::shared_ptr<Backend> backend,
               Quota memory);

  const std::shared_ptr<Backend> backend_;
  const Quota memory_;
  mutable std::mutex mutex_;
  std::shared_ptr<Storage> storage_;
  std::optional<Dimensions> shape_;  // If initialized.
};

}  // namespace nnhal::driver
