#include "driver/runtime/stored_buffer.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "hal/base/cpu_access.h"
#include "hal/base/status.h"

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
    NNHAL_ASSIGN_OR_RETURN(buffer->storage_, buffer->BeginWrite(operand.byte_size()));
  }
  return buffer;
}

absl::StatusOr<StoredBuffer::Reading> StoredBuffer::Read() const {
  const std::scoped_lock lock(mutex_);
  if (!shape_) return GeneralFailure("the driver buffer is not initialized");
  return Reading(storage_, *shape_);
}

absl::StatusOr<Dimensions> StoredBuffer::GetShape() const {
  NNHAL_ASSIGN_OR_RETURN(const Reading contents, Read());
  return contents.shape();
}

void StoredBuffer::Invalidate() {
  const std::scoped_lock lock(mutex_);
  shape_.reset();
}

absl::StatusOr<std::shared_ptr<StoredBuffer::Storage>> StoredBuffer::BeginWrite(int64_t size) {
  std::unique_lock lock(mutex_);
  shape_.reset();
  std::shared_ptr<Storage> storage = std::move(storage_);
  lock.unlock();
  if (storage != nullptr && storage->readers == 0 && storage->size() >= size) return storage;

  storage = std::make_shared<Storage>();  // The old one goes first, and frees its quota.
  storage->backend = backend_;
  if (size == 0) return storage;
  NNHAL_ASSIGN_OR_RETURN(storage->charge, memory_.Take(size));
  NNHAL_ASSIGN_OR_RETURN(storage->buffer, backend_->Allocate(size));
  return storage;
}

void StoredBuffer::Commit(std::shared_ptr<Storage> storage, Dimensions shape) {
  const std::scoped_lock lock(mutex_);
  storage_.swap(storage);
  shape_ = std::move(shape);
}

absl::Status StoredBuffer::CopyFrom(const Memory& source, const Dimensions& dimensions) {
  Invalidate();
  NNHAL_ASSIGN_OR_RETURN(Dimensions shape, ValidateSource(source, dimensions));
  NNHAL_ASSIGN_OR_RETURN(std::shared_ptr<Storage> storage, BeginWrite(source.size()));
  CpuAccess access;
  NNHAL_RETURN_IF_ERROR(access.Add(source));
  NNHAL_RETURN_IF_ERROR(storage->buffer->Write(0, std::span(source.data(), source.size())));
  Commit(std::move(storage), std::move(shape));
  return absl::OkStatus();
}

absl::Status StoredBuffer::Clear(const Dimensions& shape) {
  constexpr int64_t kChunkBytes = 1 << 20;
  Invalidate();
  NNHAL_ASSIGN_OR_RETURN(const int64_t size, ValidateShape(shape));
  NNHAL_ASSIGN_OR_RETURN(std::shared_ptr<Storage> storage, BeginWrite(size));
  const std::vector<std::byte> zeros(std::min(size, kChunkBytes));
  for (int64_t offset = 0; offset < size; offset += kChunkBytes) {
    const int64_t length = std::min(size - offset, kChunkBytes);
    NNHAL_RETURN_IF_ERROR(storage->buffer->Write(offset, std::span(zeros).first(length)));
  }
  Commit(std::move(storage), shape);
  return absl::OkStatus();
}

absl::Status StoredBuffer::CopyTo(const Memory& target) const {
  NNHAL_ASSIGN_OR_RETURN(const Reading contents, Read());
  NNHAL_RETURN_IF_ERROR(ValidateTarget(target, contents.shape()));
  CpuAccess access;
  NNHAL_RETURN_IF_ERROR(access.Add(target));
  return contents.buffer()->Read(0, std::span(target.data(), target.size()));
}

}  // namespace nnhal::driver
