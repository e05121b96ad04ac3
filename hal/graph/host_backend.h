// The parts that all backends which compute in the daemon's own memory have in common.
#pragma once

#include <cstddef>
#include <memory>
#include <mutex>
#include <span>
#include <utility>
#include <vector>

#include "hal/backend.h"

namespace nnhal {

class HostBuffer final : public Buffer {
 public:
  // Zeroed, and aligned to kPreferredAlignment.
  static absl::StatusOr<std::unique_ptr<HostBuffer>> Allocate(int64_t size);

  // Refers to `bytes`, which `owner` keeps alive if it is given.
  explicit HostBuffer(std::span<std::byte> bytes, std::shared_ptr<void> owner = nullptr)
      : bytes_(bytes), owner_(std::move(owner)) {}

  std::byte* data() const { return bytes_.data(); }
  int64_t size() const override { return std::ssize(bytes_); }
  absl::Status Write(int64_t offset, std::span<const std::byte> bytes) override;
  absl::Status Read(int64_t offset, std::span<std::byte> bytes) const override;
  absl::Status Copy(const Buffer& source, int64_t source_offset, int64_t size) override;

 private:
  std::span<std::byte> bytes_;
  std::shared_ptr<void> owner_;
};

// Where `address` is during a submission whose buffers are HostBuffers. Null for an empty tensor.
inline std::byte* HostPointer(std::span<const Binding> bindings, Address address) {
  if (address.slot == kNoSlot || bindings[address.slot].buffer == nullptr) return nullptr;
  const Binding& binding = bindings[address.slot];
  return static_cast<HostBuffer*>(binding.buffer)->data() + binding.offset + address.offset;
}

// One recorded command. If it can take long, it passes checkpoints (hal/base/checkpoint.h). Another
// thread may run the same command while it is set aside at one, so it keeps no state of a run.
class HostCommand {
 public:
  virtual ~HostCommand() = default;
  virtual absl::Status Run(std::span<const Binding> bindings) const = 0;
};

// A command for each CommandInfo. A null one has nothing to do, as when its alias was granted.
struct HostCommandBuffer final : CommandBuffer {
  std::vector<std::unique_ptr<const HostCommand>> commands;
};

// Uses pools in place, and runs HostCommandBuffers on the submitting thread.
class HostBackend : public Backend {
 public:
  absl::StatusOr<std::unique_ptr<Buffer>> Allocate(int64_t size) override;
  absl::StatusOr<std::unique_ptr<Buffer>> Import(const Memory& pool) override;
  void Submit(const Submission& submission, Fence& done) override;
};

}  // namespace nnhal
