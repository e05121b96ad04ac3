// Memory as a backend sees it, and how commands address it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "absl/status/status.h"

namespace nnhal {

// Memory that a backend's commands can use. It need not be mappable. The driver keeps every access
// in range, and never reads or writes bytes that a submission in flight is writing.
class Buffer {
 public:
  virtual ~Buffer() = default;

  virtual int64_t size() const = 0;

  // What its owner is charged for: its size, and any staging memory that it has.
  virtual int64_t footprint() const { return size(); }

  virtual absl::Status Write(int64_t offset, std::span<const std::byte> bytes) = 0;
  virtual absl::Status Read(int64_t offset, std::span<std::byte> bytes) const = 0;

  // Fills this buffer's start from another of the same backend. By default it goes through the
  // host.
  virtual absl::Status Copy(const Buffer& source, int64_t source_offset, int64_t size);

  // Leaves nothing of any earlier user in a buffer from Backend::Allocate. By default it writes
  // zeros.
  virtual absl::Status Clear();
};

// What one slot stands for during one submission. The offset is a multiple of the element size of
// the tensor there, and no more can be assumed. Nothing past the tensor's end may be touched.
struct Binding {
  Buffer* buffer = nullptr;  // May be null if the tensor is empty.
  int64_t offset = 0;
};

// Slot 0 is the arena, which is aligned to kPreferredAlignment. The graph's inputs follow, and then
// its outputs.
inline constexpr int32_t kArenaSlot = 0;
inline constexpr int32_t kNoSlot = -1;

// A place in memory that is fixed at recording time, though the memory itself is not.
struct Address {
  int32_t slot = kNoSlot;
  int64_t offset = 0;

  bool operator==(const Address&) const = default;
};

}  // namespace nnhal
