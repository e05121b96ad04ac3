#include "driver/runtime/stored_buffer.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "hal/base/cpu_access.h"
#include "hal/base/status.h"
#include "hal/limits.h"

namespace nnhal::driver {

StoredBuffer::Reading::Reading(std::shared_ptr<Storage> storage, Dimensions shape)
    : storage_(std::move(storage)), shape_(std::move(shape)) {
  ++storage_->readers;
}

StoredBuffer::Reading::~Reading() {
  if (storage_ != nullptr) --storage_->readers;
}

StoredBuffer::StoredBuffer(const ValidatedAllocation& allocation, std::shared_ptr<Backend> backend,
                           Quota memory)
    : DriverBuffer(allocation.operand(), allocation.roles(), allocation->is_state),
      backend_(std::move(backend)),
      memory_(std::move(memory)) {}

absl::StatusOr<std::shared_ptr<StoredBuffer>> StoredBuffer::Create(
    const ValidatedAllocation& allocation, std::shared_ptr<Backend> backend, Quota memory) {
  std::shared_ptr<StoredBuffer> buffer(
      new StoredBuffer(allocation, std::move(backend), std::move(memory)));
  if (const OperandInfo& operand = buffer->operand(); IsFullyKnown(operand)) {
    NNHAL_ASSIGN_OR_RETURN(buffer->storage_, buffer->Allocate(operand.byte_size()));
  }
  return buffer;
}

absl::StatusOr<StoredBuffer::Reading> StoredBuffer::Read() const {
  const std::scoped_lock lock(mutex_);
  if (shape_) return Reading(storage_, *shape_);
  if (!is_state()) return GeneralFailure("the driver buffer is not initialized");
  return absl::DataLossError(
      "the state on the device is not initialized, as after a failed run or a restart of the "
      "daemon, so it must be reset");
}

absl::StatusOr<Dimensions> StoredBuffer::GetShape() const {
  NNHAL_ASSIGN_OR_RETURN(const Reading contents, Read());
  return contents.shape();
}

void StoredBuffer::Invalidate() {
  const std::scoped_lock lock(mutex_);
  shape_.reset();
}

absl::StatusOr<std::shared_ptr<StoredBuffer::Storage>> StoredBuffer::Allocate(int64_t size) const {
  auto storage = std::make_shared<Storage>();
  storage->backend = backend_;
  if (size == 0) return storage;
  NNHAL_ASSIGN_OR_RETURN(storage->charge, memory_.Take(size));
  NNHAL_ASSIGN_OR_RETURN(storage->buffer, backend_->Allocate(size));
  return storage;
}

absl::Status StoredBuffer::CopyFrom(const Memory& source, const Dimensions& dimensions) {
  Invalidate();
  NNHAL_ASSIGN_OR_RETURN(Dimensions shape, ValidateSource(source, dimensions));
  Writing writing(*this);
  NNHAL_ASSIGN_OR_RETURN(Buffer* const place, writing.Place(source.size()));
  CpuAccess access;
  NNHAL_RETURN_IF_ERROR(access.Add(source));
  NNHAL_RETURN_IF_ERROR(place->Write(0, std::span(source.data(), source.size())));
  std::move(writing).Commit(std::move(shape));
  return absl::OkStatus();
}

absl::Status StoredBuffer::Clear(const Dimensions& shape) {
  constexpr int64_t kChunkBytes = 1 << 20;
  Invalidate();
  NNHAL_ASSIGN_OR_RETURN(const int64_t size, ValidateShape(shape));
  Writing writing(*this);
  NNHAL_ASSIGN_OR_RETURN(Buffer* const place, writing.Place(size));
  const std::vector<std::byte> zeros(std::min(size, kChunkBytes));
  for (int64_t offset = 0; offset < size; offset += kChunkBytes) {
    const int64_t length = std::min(size - offset, kChunkBytes);
    NNHAL_RETURN_IF_ERROR(place->Write(offset, std::span(zeros).first(length)));
  }
  std::move(writing).Commit(shape);
  return absl::OkStatus();
}

absl::Status StoredBuffer::CopyTo(const Memory& target) const {
  NNHAL_ASSIGN_OR_RETURN(const Reading contents, Read());
  NNHAL_RETURN_IF_ERROR(ValidateTarget(target, contents.shape()));
  CpuAccess access;
  NNHAL_RETURN_IF_ERROR(access.Add(target));
  return contents.buffer()->Read(0, std::span(target.data(), target.size()));
}

StoredBuffer::Writing::Writing(StoredBuffer& buffer, bool is_fed_back)
    : buffer_(buffer), is_fed_back_(is_fed_back) {
  const std::scoped_lock lock(buffer_.mutex_);
  number_ = ++buffer_.writings_;
  old_shape_ = std::exchange(buffer_.shape_, std::nullopt);
  if (is_fed_back) old_ = std::move(buffer_.storage_);
  next_ = std::move(is_fed_back ? buffer_.spare_ : buffer_.storage_);
}

// Storage that has left the buffer gets no new readers.
absl::StatusOr<Buffer*> StoredBuffer::Writing::Place(int64_t size, const Buffer* updated) {
  if (updated != nullptr && old_ != nullptr && old_->buffer.get() == updated &&
      old_->readers == 1) {
    next_ = old_;
    return place();
  }
  if (next_ != nullptr && next_->readers == 0 && next_->size() >= size) return place();

  // State that grows gets room for further steps, if the quota has that much.
  const int64_t outgrown = is_fed_back_ && next_ != nullptr ? next_->size() : 0;
  const int64_t roomy = std::min(outgrown + outgrown / 2, kMaxOperandBytes);
  next_ = nullptr;  // It goes first, and frees its quota.
  if (outgrown < size && size < roomy) next_ = buffer_.Allocate(roomy).value_or(nullptr);
  if (next_ == nullptr) {
    NNHAL_ASSIGN_OR_RETURN(next_, buffer_.Allocate(size));
  }
  return place();
}

void StoredBuffer::Writing::Commit(Dimensions shape) && {
  const std::scoped_lock lock(buffer_.mutex_);
  if (buffer_.is_state() && number_ != buffer_.writings_) return;
  if (copies_state()) buffer_.spare_.swap(old_);
  buffer_.storage_.swap(next_);
  buffer_.shape_ = std::move(shape);
}

void StoredBuffer::Writing::Undo() && {
  if (!is_fed_back_ || !old_shape_) return;
  std::swap(old_, next_);
  std::move(*this).Commit(*old_shape_);
}

}  // namespace nnhal::driver
