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

  class Writing;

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

 private:
  StoredBuffer(const ValidatedAllocation& allocation, std::shared_ptr<Backend> backend,
               Quota memory);

  absl::StatusOr<std::shared_ptr<Storage>> Allocate(int64_t size) const;

  const std::shared_ptr<Backend> backend_;
  const Quota memory_;
  mutable std::mutex mutex_;
  std::shared_ptr<Storage> storage_;
  std::shared_ptr<Storage> spare_;   // Of state that cannot be updated in place. The two swap.
  std::optional<Dimensions> shape_;  // If initialized.
  uint64_t writings_ = 0;            // How many have begun.
};

// One replacement of a buffer's contents. The buffer outlives it, and is uninitialized from its
// start until Commit or Undo.
class StoredBuffer::Writing {
 public:
  // With `is_fed_back`, the writer has one Reading of the old contents for each time it reads them.
  explicit Writing(StoredBuffer& buffer, bool is_fed_back = false);

  // Memory for `size` bytes of new contents. If `updated` is given, they may lie over the contents
  // of that, which the writer then reads no more.
  absl::StatusOr<Buffer*> Place(int64_t size, const Buffer* updated = nullptr);

  // What Place gave last, or null.
  Buffer* place() const { return next_ != nullptr ? next_->buffer.get() : nullptr; }

  // Whether it is state that had to be written anew.
  bool copies_state() const { return is_fed_back_ && next_ != old_; }

  // Does nothing for state that a later writer has replaced, as when a caller has cancelled a run
  // and reset the state without waiting for the run to end.
  void Commit(Dimensions shape) &&;

  // Puts fed-back contents back, for a writer that has written nothing.
  void Undo() &&;

 private:
  StoredBuffer& buffer_;
  const bool is_fed_back_;
  uint64_t number_ = 0;
  std::optional<Dimensions> old_shape_;
  std::shared_ptr<Storage> old_;  // Only if it is fed back.
  std::shared_ptr<Storage> next_;
};

}  // namespace nnhal::driver
