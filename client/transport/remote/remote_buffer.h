#pragma once

#include <cstdint>
#include <memory>

#include "client/transport/remote/lasting_handle.h"
#include "hal/device/driver_buffer.h"

namespace nnhal::remote {

class RemoteBuffer final : public DriverBuffer, public RemoteObject {
 public:
  RemoteBuffer(const ValidatedAllocation& allocation, const std::shared_ptr<DaemonLink>& link,
               std::shared_ptr<const MortalHandle> first, LastingHandle::Remake remake);

  absl::StatusOr<Handle> HandleAt(Connection& connection) const override;
  absl::Status CopyFrom(const Memory& source, const Dimensions& dimensions) override;
  absl::Status CopyTo(const Memory& target) const override;
  absl::Status Clear(const Dimensions& shape) override;
  absl::StatusOr<Dimensions> GetShape() const override;

  // Makes the buffers among the outputs uninitialized, without a word to the daemon: each gets new
  // storage at its next use. So it does not matter what a run of `request` still does to the old.
  static void DiscardOutputs(const Request& request);

  // While this stays the same, no buffer has been discarded, and a request may be repeated.
  static uint64_t discard_count();

 private:
  const LastingHandle handle_;
};

}  // namespace nnhal::remote
