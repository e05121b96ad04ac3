// Pools: the memory that constants, inputs and outputs lie in.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <span>
#include <utility>
#include <vector>

#include "hal/base/status.h"
#include "hal/base/unique_fd.h"
#include "hal/base/unique_id.h"

namespace nnhal {

// Arguments run fastest at this alignment. Nothing requires it.
inline constexpr int64_t kPreferredAlignment = 64;

// A mapped range of bytes that stays accessible for the object's life. Safe to use from many
// threads. The *contents* of a shared one may change at any moment, so whatever steers a shape or
// an address must be copied out first and checked afterwards.
class Memory {
 public:
  // Zeroed memory that can be handed to another process by its descriptor.
  static absl::StatusOr<std::shared_ptr<Memory>> CreateShared(int64_t size);

  // Zeroed memory of this process alone. It crosses a connection as bytes.
  static absl::StatusOr<std::shared_ptr<Memory>> CreatePrivate(int64_t size);
  static absl::StatusOr<std::shared_ptr<Memory>> CopyOf(std::span<const std::byte> bytes);

  // Maps part of another process's file. `protection` holds PROT_READ and PROT_WRITE. Only a memfd
  // sealed against shrinking, or a dma-buf, is accepted: any other file could be cut short under
  // the mapping, and the next access would raise SIGBUS.
  static absl::StatusOr<std::shared_ptr<Memory>> MapShared(UniqueFd fd, int64_t offset,
                                                           int64_t size, int protection);

  Memory(const Memory&) = delete;
  Memory& operator=(const Memory&) = delete;
  ~Memory();

  // Makes the contents final, at the same address, so that a daemon can read them in place. It is
  // for a memory that this process created, while no other thread uses it. It fails if there is
  // another writable mapping of the file.
  absl::Status Seal();
  bool is_sealed() const { return is_sealed_; }  // If so, no process can change the contents.

  std::byte* data() const { return data_; }
  int64_t size() const { return size_; }
  int protection() const { return protection_; }
  bool readable() const;
  bool writable() const;
  bool is_dma_buf() const { return is_dma_buf_; }  // If so, see hal/base/cpu_access.h.

  // The descriptor (-1 if private), and where in its file this memory starts.
  int fd() const { return fd_.get(); }
  int64_t file_offset() const { return file_offset_; }

  // Equal for all memories over one file, through whatever descriptors they came.
  using FileId = std::pair<uint64_t, uint64_t>;
  FileId file_id() const { return file_id_; }

  // Returns the object attached under `key`, a UniqueId. It is made by `make` on first use, and
  // destroyed with this memory. It is how a backend imports a pool once, and a client hands it over
  // once. `make` returns a StatusOr of a smart pointer to T, which must not own this memory.
  template <typename T, typename Make>
  absl::StatusOr<T*> Attach(uint64_t key, const Make& make) const {
    const std::scoped_lock lock(attachments_mutex_);
    for (const auto& [owner, attachment] : attachments_) {
      if (owner == key) return static_cast<T*>(attachment.get());
    }
    NNHAL_ASSIGN_OR_RETURN(const std::shared_ptr<T> attachment, make());
    attachments_.emplace_back(key, attachment);
    return attachment.get();
  }

 private:
  Memory() = default;
  static absl::StatusOr<std::shared_ptr<Memory>> Map(UniqueFd fd, int64_t offset, int64_t size,
                                                     int protection);

  std::byte* data_ = nullptr;
  int64_t size_ = 0;
  int protection_ = 0;
  bool is_dma_buf_ = false;
  bool is_sealed_ = false;
  UniqueFd fd_;
  int64_t file_offset_ = 0;
  FileId file_id_;
  mutable std::mutex attachments_mutex_;
  mutable std::vector<std::pair<uint64_t, std::shared_ptr<void>>> attachments_;
};

}  // namespace nnhal
